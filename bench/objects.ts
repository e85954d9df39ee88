import { fillEtcd } from '../test/harness/fill.ts';
import {
  type ControlPlane,
  eventually,
  installCrd,
  objectOf,
  ok,
  testCrd,
  testObject,
  testVersion,
} from '../test/harness/index.ts';

const NAMES = Array.from({ length: 20 }, (_, index) => `field${index}`);

/** The schema of `.spec`, with each field's schema made by `field`. */
export const specSchema = (field: (index: number) => object | undefined = () => ({ type: 'string' })) =>
  objectOf(Object.fromEntries(NAMES.flatMap((name, index) => (field(index) ? [[name, field(index)]] : []))));

/** A CRD whose storage version is v1, with objects of about 1.6 KB that are stored in `version`. */
export function crdWithObjects(plane: ControlPlane, amount: number, version = 'v1') {
  const spec = Object.fromEntries(NAMES.map((name) => [name, `value-of-${name}-`.padEnd(36, 'x')]));
  return crdWithSpecs(plane, amount, () => spec, version);
}

/** The same with any `.spec` for each object. They are listed in the order of their indexes. */
export async function crdWithSpecs(
  plane: ControlPlane,
  amount: number,
  specOf: (index: number) => object,
  version = 'v1',
) {
  const versions = [...new Set(['v1', version])].map((name) =>
    testVersion(name, specSchema(), { storage: name === 'v1' }),
  );
  const crd = testCrd({ versions });
  function* objects() {
    for (let index = 0; index < amount; index++) {
      const object = testObject(crd, `object-${String(index).padStart(7, '0')}`, specOf(index), { version });
      const fieldsV1 = {
        'f:spec': Object.fromEntries(Object.keys(object.spec).map((name) => [`f:${name}`, {}])),
      };
      const time = '2020-01-01T00:00:00Z';
      object.metadata.managedFields = [
        {
          manager: 'bench',
          operation: 'Update',
          apiVersion: object.apiVersion,
          time,
          fieldsType: 'FieldsV1',
          fieldsV1,
        },
      ];
      yield object;
    }
  }
  await fillEtcd(plane, crd, objects());
  await installCrd(plane, crd);
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}/status`;
  return ok(plane.api('PATCH', path, { status: { storedVersions: versions.map(({ name }) => name) } }));
}

/** The CRD with another schema for `.spec` in each version. */
export function withSpec(crd: any, spec: object) {
  const versions = crd.spec.versions.map(({ name, storage }: any) => testVersion(name, spec, { storage }));
  return testCrd({ group: crd.spec.group, versions });
}

/** Waits until the API server's cache holds the objects, as it does in a cluster that has been running. */
export function waitUntilCached(plane: ControlPlane, crd: any) {
  const path = `/apis/${crd.spec.group}/v1/widgets?resourceVersion=0&labelSelector=none`;
  return eventually(() => ok(plane.api('GET', path)), { timeoutMs: 600_000, intervalMs: 1000 });
}

/** Lists and parses all objects in pages of 500, as kubectl does. */
export async function listAll(plane: ControlPlane, crd: any) {
  let token = '';
  do {
    const path = `/apis/${crd.spec.group}/v1/widgets?limit=500&continue=${encodeURIComponent(token)}`;
    token = (await ok(plane.api('GET', path))).metadata.continue;
  } while (token);
}
