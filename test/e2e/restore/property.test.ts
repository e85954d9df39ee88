// Each generated CRD has a twin that gets the same objects and edits, and never loses a field. After a restore,
// etcd must hold the same for both. CRD_GUARD_RESTORE_SEEDS=FIRST-LAST runs other cases.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { seededRandom } from '../../differential/random.ts';
import {
  type ControlPlane,
  crdPath,
  eventually,
  installCrd,
  objectPath,
  ok,
  startControlPlane,
  testCrd,
  testObject,
  updateCrd,
} from '../../harness/index.ts';
import { editsOf, randomStruct, randomValue, schemaOf } from './generate.ts';
import { JSON_PATCH, userOf } from './support.ts';

const [FIRST = 1, LAST = 12] = process.env.CRD_GUARD_RESTORE_SEEDS?.split('-').map(Number) ?? [];
const NAMES = Array.from({ length: 8 }, (_, index) => `object-${index}`);

let plane: ControlPlane;
const { api, contents, deleteCrd, restore, rewrite, save } = userOf(() => plane);
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

async function startCase(seed: number) {
  const random = seededRandom(seed);
  const root = randomStruct(random);
  // Its absence shows when the API server goes by the narrowed schema.
  root.fields.gone = { kind: 'string', isRemoved: true };
  const [crd, twin] = ['lossy', 'twin'].map((role) =>
    testCrd({ group: `${role}-${seed}.example.com`, spec: schemaOf(root, false) }),
  );
  await Promise.all([installCrd(plane, crd), installCrd(plane, twin)]);
  const both = (work: (crd: any) => Promise<unknown>) => Promise.all([work(crd), work(twin)]);
  const objects = NAMES.map((name) => ({
    name,
    spec: { ...randomValue(random, root), gone: 'here' },
    isApplied: random.chance(0.4),
  }));
  await Promise.all(
    objects.map(({ name, spec, isApplied }) =>
      both((each) => {
        const body = testObject(each, name, spec);
        const options = { contentType: 'application/apply-patch+yaml' };
        return ok(
          isApplied
            ? api('PATCH', `${objectPath(each, name)}?fieldManager=git`, body, options)
            : api('POST', objectPath(each), body),
        );
      }),
    ),
  );

  /** Edits some objects in both CRDs alike. */
  async function edit(isNarrowed: boolean) {
    for (const name of random.some(NAMES, 0.6)) {
      const { spec } = await ok(api('GET', objectPath(twin, name)));
      const edits = editsOf(random, root, spec, '/spec', isNarrowed);
      const patch = edits.length > 0 ? [random.pick(edits)] : [];
      await both((each) => ok(api('PATCH', objectPath(each, name), patch, JSON_PATCH)));
    }
  }
  return {
    crd,
    async loseAndEdit() {
      await ok(updateCrd(plane, testCrd({ group: crd.spec.group, spec: schemaOf(root, true) })));
      await eventually(async () => !(await ok(api('GET', objectPath(crd, NAMES[0])))).spec.gone);
      // The rest keep their values in etcd, hidden.
      for (const name of random.some(NAMES)) await rewrite(crd, name);
      await edit(true);
    },
    editRestoredValues: () => edit(false),
    /** A default is stored at an object's next write, so both get one. */
    async expectSameAsTwin() {
      await both((each) => Promise.all(NAMES.map((name) => ok(api('PATCH', objectPath(each, name), {})))));
      const [actual, expected] = await Promise.all([contents(crd), contents(twin)]);
      for (const object of Object.values(expected)) object.apiVersion = `${crd.spec.group}/v1`;
      expect(Object.keys(expected)).toHaveLength(NAMES.length);
      expect(actual, `seed ${seed}`).toEqual(expected);
      const versionsOf = async (each: any) => (await ok(api('GET', crdPath(each)))).spec.versions;
      expect(await versionsOf(crd), `seed ${seed}`).toEqual(await versionsOf(twin));
    },
  };
}

test('generated losses are undone, and later edits stand', async () => {
  const cases = await Promise.all(
    Array.from({ length: LAST - FIRST + 1 }, (_, index) => startCase(FIRST + index)),
  );
  const crds = cases.map(({ crd }) => crd);
  async function restoreAndCompare(file: string) {
    const { code, said } = await restore(file);
    expect(Object.entries<string>(said).filter(([, text]) => text.startsWith('failed'))).toEqual([]);
    expect(code).toBe(0);
    await Promise.all(cases.map((each) => each.expectSameAsTwin()));
  }

  const file = await save(...crds);
  await Promise.all(cases.map((each) => each.loseAndEdit()));
  await restoreAndCompare(file);

  await Promise.all(cases.map((each) => each.editRestoredValues()));
  await restoreAndCompare(file);

  const later = await save(...crds);
  await Promise.all(crds.map(deleteCrd));
  await restoreAndCompare(later);
});
