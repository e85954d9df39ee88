import { randomUUID } from 'node:crypto';
import {
  type ControlPlane,
  installCrd,
  objectOf,
  ok,
  testCrd,
  testObject,
  testVersion,
} from '../test/harness/index.ts';

const NAMES = Array.from({ length: 20 }, (_, index) => `field${index}`);
const PER_TRANSACTION = 125;

/** The schema of `.spec`, with each field's schema made by `field`. */
export const specSchema = (field: (index: number) => object | undefined = () => ({ type: 'string' })) =>
  objectOf(Object.fromEntries(NAMES.flatMap((name, index) => (field(index) ? [[name, field(index)]] : []))));

/** A CRD whose storage version is v1, with objects of about 1.6 KB that are stored in `version`. */
export async function crdWithObjects(plane: ControlPlane, amount: number, version = 'v1') {
  const versions = [...new Set(['v1', version])].map((name) =>
    testVersion(name, specSchema(), { storage: name === 'v1' }),
  );
  const crd = testCrd({ versions });
  const spec = Object.fromEntries(NAMES.map((name) => [name, `value-of-${name}-`.padEnd(36, 'x')]));
  const fieldsV1 = { 'f:spec': Object.fromEntries(NAMES.map((name) => [`f:${name}`, {}])) };
  const time = '2030-01-01T00:00:00Z';

  // Written straight to etcd: through the API server, setting up would take far longer than what is measured.
  for (let first = 0; first < amount; first += PER_TRANSACTION) {
    const success = Array.from({ length: Math.min(PER_TRANSACTION, amount - first) }, (_, offset) => {
      const object = testObject(crd, `object-${first + offset}`, spec, { version });
      const managedFields = [
        {
          manager: 'bench',
          operation: 'Update',
          apiVersion: object.apiVersion,
          time,
          fieldsType: 'FieldsV1',
          fieldsV1,
        },
      ];
      Object.assign(object.metadata, {
        uid: randomUUID(),
        generation: 1,
        creationTimestamp: time,
        managedFields,
      });
      const key = `/registry/${crd.spec.group}/widgets/default/${object.metadata.name}`;
      return { requestPut: { key: btoa(key), value: btoa(JSON.stringify(object)) } };
    });
    const reply = await fetch(`${plane.etcdUrl}/v3/kv/txn`, {
      method: 'POST',
      body: JSON.stringify({ success }),
    });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`etcd: ${text}`);
  }
  await installCrd(plane, crd);
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}/status`;
  return ok(plane.api('PATCH', path, { status: { storedVersions: versions.map(({ name }) => name) } }));
}

/** Lists and parses all objects in pages of 500, as kubectl does. */
export async function listAll(plane: ControlPlane, crd: any) {
  let token = '';
  do {
    const path = `/apis/${crd.spec.group}/v1/widgets?limit=500&continue=${encodeURIComponent(token)}`;
    token = (await ok(plane.api('GET', path))).metadata.continue;
  } while (token);
}
