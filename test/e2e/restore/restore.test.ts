import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { writeSnapshotFile } from '../../../src/features/snapshots/file-store.ts';
import { newOrigin } from '../../../src/features/snapshots/save.ts';
import {
  CLI,
  type ControlPlane,
  crdPath,
  CRDS,
  eventually,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  registerWebhook,
  start,
  startAdmissionWebhook,
  startControllerManager,
  startControlPlane,
  startConversionWebhook,
  startGuard,
  succeed,
  testCrd,
  testObject,
  testVersion,
  uniqueName,
  updateCrd,
  waitUntilServed,
  webhookRule,
} from '../../harness/index.ts';
import { JSON_PATCH, long, userOf } from './support.ts';

let plane: ControlPlane;
const { api, change, cli, contents, deleteCrd, restore, rewrite, save, stored } = userOf(() => plane);

const BIG = long('9223372036854775807');
const SPEC = { size: 'integer', color: 'string' };
const STATUS = { phase: 'string', id: 'integer' };

function crdWith(
  spec: Record<string, any>,
  { status = STATUS as Record<string, any>, ...options }: any = {},
) {
  const schema = { openAPIV3Schema: objectOf({ spec: objectOf(spec), status: objectOf(status) }) };
  const version = testVersion('v1', {}, { storage: true, schema, subresources: { status: {} } });
  return testCrd({ versions: [version], ...options });
}
const next = (crd: any, spec: Record<string, any>, status?: object) =>
  crdWith(spec, { group: crd.spec.group, status });

async function create(crd: any, name: string, spec: object, { status, namespace, ...metadata }: any = {}) {
  const object = testObject(crd, name, spec, { namespace });
  Object.assign(object.metadata, metadata);
  const created = await ok(
    api('POST', `${objectPath(crd, undefined, { namespace })}?fieldManager=author`, object),
  );
  if (status)
    await ok(
      api('PATCH', `${objectPath(crd, name, { namespace })}/status?fieldManager=operator`, { status }),
    );
  return created;
}
const createAll = (crd: any, specs: Record<string, object>, metadata?: object) =>
  Promise.all(Object.entries(specs).map(([name, spec]) => create(crd, name, spec, metadata)));
const apply = (crd: any, name: string, spec: object, manager: string) =>
  api('PATCH', `${objectPath(crd, name)}?fieldManager=${manager}`, testObject(crd, name, spec), {
    contentType: 'application/apply-patch+yaml',
  });
const patch = (crd: any, name: string, spec: object) => ok(api('PATCH', objectPath(crd, name), { spec }));
const specs = async (crd: any) =>
  Object.fromEntries(Object.values(await stored(crd)).map(({ metadata, spec }) => [metadata.name, spec]));
const ownedBy = (...owners: any[]) => ({
  ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
    apiVersion,
    kind,
    name,
    uid,
  })),
});
const managersOf = ({ metadata }: any) =>
  metadata.managedFields
    .map((entry: any) => ({ ...entry, time: undefined }))
    .sort((a: any, b: any) => a.manager.localeCompare(b.manager));

/** A file as the guard or `apply` would have saved it. */
async function fileOf(crd: any, after: any, objects: any[], cause: 'update' | 'delete' = 'update') {
  const file = join(plane.dir, uniqueName('snapshot'));
  await writeSnapshotFile(file, (target) =>
    target.write(newOrigin(crd, 'someone', cause), { crd, after }, [objects]),
  );
  return file;
}

// The garbage collector learns of kinds when it starts.
const parents = crdWith(SPEC, { kind: 'Parent', scope: 'Cluster' });
const children = crdWith(SPEC, { kind: 'Child' });
const tenants = crdWith(SPEC);

beforeAll(async () => {
  plane = await startControlPlane();
  await Promise.all([parents, children, tenants].map((crd) => installCrd(plane, crd)));
  await startControllerManager(plane);
});
afterAll(() => plane?.stop());

describe.concurrent('objects that are gone', () => {
  test('a deleted CRD comes back as etcd had it, and a rerun writes nothing', async ({ expect }) => {
    const crd = await installCrd(plane, crdWith(SPEC, { labels: { team: 'a' }, annotations: { note: 'b' } }));
    const metadata = { labels: { a: 'b' }, annotations: { c: 'd' }, finalizers: ['example.com/hold'] };
    await Promise.all([
      create(
        crd,
        'full',
        { size: BIG, color: 'é\u2028"' },
        { ...metadata, status: { phase: 'Ready', id: BIG } },
      ),
      ok(apply(crd, 'shared', { size: 1 }, 'one')).then(() =>
        ok(apply(crd, 'shared', { color: 'red' }, 'two')),
      ),
    ]);
    const [before, originals] = [await contents(crd), await stored(crd)];
    const file = await save(crd);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await ok(api('PATCH', objectPath(crd, 'full'), { metadata: { finalizers: null } }));
    await deleteCrd(crd);

    const plan = await cli(['restore', '--file', file, '--dry-run']);
    expect(plan.stdout).toMatch(/created +the CRD\n +created +default\/full\n.*2 objects would be restored/s);
    expect((await api('GET', crdPath(crd))).status).toBe(404);

    expect(await restore(file)).toMatchObject({ code: 0, counts: { created: 2 } });
    expect(await contents(crd)).toEqual(before);
    expect(before['default/full'].status.id).toBe(BIG);
    const copies = await stored(crd);
    for (const name in originals) expect(managersOf(copies[name])).toEqual(managersOf(originals[name]));
    const back = await ok(api('GET', crdPath(crd)));
    expect(back).toMatchObject({ spec: crd.spec, metadata: { labels: { team: 'a' } } });
    expect(back.metadata.annotations).toEqual({ note: 'b' });
    expect(managersOf(back).map(({ manager }: any) => manager)).toEqual(
      managersOf(crd).map(({ manager }: any) => manager),
    );

    expect(await restore(file)).toMatchObject({ code: 0, counts: { unchanged: 2 } });
    expect(await stored(crd)).toEqual(copies);
    expect((await ok(apply(crd, 'shared', { size: 2 }, 'one'))).spec).toEqual({ size: 2, color: 'red' });
  });

  test('owners come first across snapshots, and the garbage collector does not strike again', async ({
    expect,
  }) => {
    const maps = '/api/v1/namespaces/default/configmaps';
    const [stays, goes] = await Promise.all(
      ['stays', 'goes'].map((name) => ok(api('POST', maps, { metadata: { name } }))),
    );
    const top = await create(parents, 'z-top', { size: 0 });
    // Deeper than the levels that are put in order.
    let owner = top;
    for (let depth = 11; depth > 0; depth--)
      owner = await create(children, `link-${depth}`, { size: depth }, ownedBy(owner));
    await create(children, 'two-owners', {}, ownedBy(top, stays));
    await create(children, 'orphan', {}, ownedBy(goes));
    const ring = await create(children, 'ring-a', {});
    await ok(
      api('PATCH', objectPath(children, 'ring-a'), {
        metadata: ownedBy(await create(children, 'ring-b', {}, ownedBy(ring))),
      }),
    );
    const before = await contents(children);
    const files = [await save(parents), await save(children)];

    for (const path of [objectPath(parents, 'z-top'), `${maps}/goes`, objectPath(children, 'ring-a')])
      await ok(api('DELETE', path));
    await eventually(async () => {
      const left = Object.values(await stored(children));
      expect(left.map(({ metadata }) => [metadata.name, metadata.ownerReferences.length])).toEqual([
        ['two-owners', 1],
      ]);
    });
    const { code, said } = await restore(files[1]!, '--file', files[0]!);
    expect(code).toBe(0);
    expect(said['default/orphan']).toBe(
      'created: dropped the reference to its owner ConfigMap goes, which is gone; once that changes, a rerun links it',
    );

    // The collector works in order, so it has seen the copies once this one is gone.
    await create(children, 'bait', {}, ownedBy({ ...top, metadata: { name: 'none', uid: randomUUID() } }));
    await eventually(async () => (await api('GET', objectPath(children, 'bait'))).status === 404);
    delete before['default/orphan'].metadata.ownerReferences;
    expect(await contents(children)).toEqual(before);
    const all = [
      stays,
      ...(await ok(api('GET', objectPath(parents)))).items,
      ...(await ok(api('GET', objectPath(children)))).items,
    ];
    const byName = new Map(all.map(({ metadata }) => [metadata.name, metadata]));
    for (const { metadata } of all) {
      for (const { name, uid } of metadata.ownerReferences ?? []) expect(uid).toBe(byName.get(name).uid);
      expect(JSON.stringify(metadata)).not.toContain('"crd-guard-restore"');
    }
    const order = ['z-top', 'link-11', 'link-10', 'link-9'].map((name) =>
      Number(byName.get(name).resourceVersion),
    );
    expect(order).toEqual(order.toSorted((a, b) => a - b));

    await ok(api('PATCH', objectPath(children, 'two-owners'), { metadata: ownedBy(stays) }));
    const edited = await stored(children);
    expect((await restore(files[1]!, '--file', files[0]!)).said).toEqual({});
    expect(await stored(children)).toEqual(edited);
  });

  test('an object that was restored before its owner is linked by a rerun, once', async ({ expect }) => {
    const [top, below] = await Promise.all(
      [crdWith(SPEC), crdWith(SPEC)].map((crd) => installCrd(plane, crd)),
    );
    await create(
      below,
      'child',
      { size: 1 },
      { ...ownedBy(await create(top, 'owner', {})), status: { id: 1 } },
    );
    const child = async () => (await stored(below))['default/child'];
    const before = await child();
    const [ownerFile, childFile] = [await save(top), await save(below)];
    await ok(api('DELETE', objectPath(below, 'child')));
    await ok(api('DELETE', objectPath(top, 'owner')));

    expect((await restore(childFile)).said['default/child']).toContain('dropped the reference');
    expect((await restore(childFile)).counts.unchanged).toBe(1);
    await restore(ownerFile);
    expect(await restore(childFile)).toMatchObject({ code: 0, counts: { merged: 1 } });
    const { ownerReferences } = ownedBy((await stored(top))['default/owner']);
    expect((await child()).metadata.ownerReferences).toEqual(ownerReferences);
    const managers = (object: any) => JSON.stringify(managersOf(object)).replace(/[\da-f-]{36}/g, 'uid');
    expect(managers(await child())).toBe(managers(before));

    await ok(api('PATCH', objectPath(below, 'child'), { metadata: { ownerReferences: null } }));
    expect((await restore(childFile)).counts.unchanged).toBe(1);
  });

  test('a namespace comes back with its objects, even if they were still there when the restore began', async ({
    expect,
  }) => {
    await ok(api('POST', '/api/v1/namespaces', { metadata: { name: 'tenant' } }));
    await create(tenants, 'a', { size: 1 }, { namespace: 'tenant', status: { phase: 'Ready' } });
    const before = await contents(tenants);
    const file = await save(tenants);
    await ok(api('DELETE', '/api/v1/namespaces/tenant'));
    // On a busy machine the deletion outlasts the restore's patience, and it asks to be run again.
    let result = await restore(file);
    while (result.said['tenant/a']?.includes('is still being deleted')) result = await restore(file);
    expect(result).toMatchObject({ code: 0, report: { namespaces: ['tenant'] } });
    expect(await contents(tenants)).toEqual(before);
  });

  test('a restore that is killed between an object and its status is finished by the next', async ({
    expect,
  }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    await createAll(crd, { plain: { size: 1 }, shared: { size: 2 } }, { status: { phase: 'Ready' } });
    await ok(apply(crd, 'shared', { color: 'red' }, 'git'));
    const [before, originals] = [await contents(crd), await stored(crd)];
    const file = await save(crd);
    let held = 0;
    let killed: Promise<unknown> | undefined;
    const rules = [webhookRule(crd.spec.group, 'widgets/status', ['UPDATE'])];
    await startAdmissionWebhook(plane, { rules }, async () => {
      if (held === 2) return undefined;
      if (++held === 2) killed = first.stop('SIGKILL');
      await first.exited;
      return { allowed: false };
    });
    await ok(api('DELETE', objectPath(crd)));
    const first = start(process.execPath, [CLI, 'restore', '--file', file, '--kubeconfig', plane.kubeconfig]);
    await first.exited;
    expect(killed).toBeDefined();
    expect(Object.values(await stored(crd)).map(({ status }) => status)).toEqual([undefined, undefined]);

    expect((await restore(file)).code).toBe(0);
    expect(await contents(crd)).toEqual(before);
    expect(managersOf((await stored(crd))['default/shared'])).toEqual(
      managersOf(originals['default/shared']),
    );
  });

  test('each object that is not back is named, without its values, and the others are restored', async ({
    expect,
  }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    await createAll(crd, {
      fine: { color: 'red' },
      invalid: { color: 'secret-value' },
      remade: { color: 'red' },
    });
    await create(crd, 'stuck', {}, { finalizers: ['example.com/hold'] });
    const file = await save(crd);
    await ok(api('DELETE', objectPath(crd)));
    await create(crd, 'remade', { size: 5 });
    await ok(updateCrd(plane, next(crd, { ...SPEC, color: { type: 'string', enum: ['red'] } })));
    const probe = testObject(crd, 'probe', { color: 'blue' });
    await eventually(async () => (await api('POST', `${objectPath(crd)}?dryRun=All`, probe)).status === 422);

    const { code, said } = await restore(file);
    expect(code).toBe(1);
    expect(said).toEqual({
      'default/fine': 'created',
      'default/invalid': 'failed: invalid at spec.color',
      'default/remade': expect.stringMatching(/^skipped: an object of this name/),
      'default/stuck': expect.stringMatching(/^failed: it is still being deleted/),
    });
    expect((await specs(crd)).remade).toEqual({ size: 5 });

    await ok(api('DELETE', objectPath(crd, 'fine')));
    const reader = await limitedUser(plane, [{ apiGroups: ['*'], resources: ['*'], verbs: ['get'] }]);
    const refused = await cli(['restore', '--file', file], reader.kubeconfig);
    expect(refused).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('default/fine: you may not create widgets'),
    });
  });
});

describe.concurrent('values that were pruned', () => {
  test('only the lost values are merged, and later edits stand', async ({ expect }) => {
    const mode = { type: 'string', default: 'slow' };
    const crd = await installCrd(plane, crdWith({ ...SPEC, mode }));
    const spec = { size: 1, color: 'red', mode: 'fast' };
    const names = ['hidden', 'newer', 'edited', 'cleared', 'unwanted'];
    await createAll(crd, Object.fromEntries(names.map((name) => [name, spec])), {
      status: { phase: 'Ready', id: BIG },
    });
    const file = await save(crd);
    await patch(crd, 'newer', { color: 'blue' });
    await patch(crd, 'unwanted', { color: null });
    await change(
      next(crd, { size: 'integer', shape: 'string' }, { phase: 'string' }),
      'hidden',
      (now) => !now.color,
    );
    await patch(crd, 'edited', { size: 2, shape: 'round' });
    await ok(api('PATCH', `${objectPath(crd, 'edited')}/status`, { status: { phase: 'Busy' } }));
    await patch(crd, 'cleared', { size: null });

    const untouched = await stored(crd);
    const plan = await restore(file, '--dry-run');
    expect(plan.report.crds[0].changes).toEqual(['v1 .spec.color', 'v1 .spec.mode', 'v1 .status.id']);
    expect(await stored(crd)).toEqual(untouched);

    const { code, said } = await restore(file);
    expect(code).toBe(0);
    expect(said['default/newer']).toContain('kept a later edit of .spec.color');
    expect(await specs(crd)).toEqual({
      hidden: spec,
      newer: { ...spec, color: 'blue' },
      edited: { ...spec, size: 2, shape: 'round' },
      cleared: { color: 'red', mode: 'fast' },
      unwanted: { size: 1, mode: 'fast' },
    });
    expect((await stored(crd))['default/edited'].status).toEqual({ phase: 'Busy', id: BIG });
    expect((await ok(api('GET', crdPath(crd)))).metadata.annotations).toBeUndefined();
  });

  test('values come back after the field was declared again by hand', async ({ expect }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    const spec = { size: 1, color: 'red' };
    await Promise.all([
      createAll(crd, { hidden: spec, edited: spec, removed: spec }),
      ok(apply(crd, 'applied', spec, 'git')),
    ]);
    const file = await save(crd);
    await change(next(crd, { size: 'integer' }), 'hidden', (now) => !now.color);
    await patch(crd, 'edited', { size: 2 });
    await ok(apply(crd, 'applied', { size: 1 }, 'git'));
    await rewrite(crd, 'applied');
    await change(next(crd, SPEC), 'hidden', (now) => 'color' in now);
    await patch(crd, 'removed', { color: null });

    expect((await restore(file)).code).toBe(0);
    expect(await specs(crd)).toEqual({
      hidden: spec,
      edited: { size: 2, color: 'red' },
      removed: { size: 1 },
      applied: spec,
    });
  });

  test('a restore that stops after it has repaired the CRD still knows what was lost', async ({ expect }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    await ok(apply(crd, 'a', { size: 1, color: 'red' }, 'git'));
    const file = await save(crd);
    await change(next(crd, { size: 'integer' }), 'a', (now) => !now.color);
    await ok(apply(crd, 'a', { size: 2 }, 'git'));
    let allowed = false;
    const rules = [webhookRule(crd.spec.group, 'widgets', ['UPDATE'])];
    await startAdmissionWebhook(plane, { rules }, async () => ({ allowed }));
    expect(await restore(file)).toMatchObject({
      code: 1,
      said: { 'default/a': expect.stringContaining('denied by webhook') },
    });
    allowed = true;
    expect((await restore(file)).code).toBe(0);
    expect(await specs(crd)).toEqual({ a: { size: 2, color: 'red' } });
  });

  test("a change's snapshot does not bring back an object that was deleted later", async ({ expect }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    const narrow = next(crd, { size: 'integer' });
    const file = await fileOf(
      crd,
      narrow,
      await createAll(crd, { kept: { color: 'red' }, deleted: { color: 'red' } }),
    );
    await change(narrow, 'kept', (now) => !now.color);
    await patch(crd, 'kept', { size: 2 });
    await ok(api('DELETE', objectPath(crd, 'deleted')));
    expect(await restore(file)).toMatchObject({
      code: 0,
      said: { 'default/deleted': 'skipped: deleted since the snapshot' },
    });
    expect(await specs(crd)).toEqual({ kept: { size: 2, color: 'red' } });

    // Two losses in a row are undone together.
    await change(narrow, 'kept', (now) => !now.color);
    await patch(crd, 'kept', { size: 3 });
    const later = await save(crd);
    await deleteCrd(crd);
    expect((await restore(file, '--file', later)).code).toBe(0);
    expect(await specs(crd)).toEqual({ kept: { size: 3, color: 'red' } });
  });

  test('an item that cannot be told apart gets no value, and is reported', async ({ expect }) => {
    const rules = (fields: object) => ({
      rules: { type: 'array', items: objectOf({ port: 'integer', ...fields }) },
    });
    const crd = await installCrd(plane, crdWith(rules({ host: 'string' })));
    await create(crd, 'a', {
      rules: [
        { port: 1, host: 'one' },
        { port: 2, host: 'two' },
      ],
    });
    const file = await save(crd);
    await change(next(crd, rules({})), 'a', (now) => !now.rules[0].host);
    await patch(crd, 'a', { rules: [{ port: 3 }, { port: 1 }] });
    expect(await restore(file)).toMatchObject({
      code: 1,
      said: { 'default/a': expect.stringContaining('.spec.rules[*] was edited') },
    });
    expect((await specs(crd)).a).toEqual({ rules: [{ port: 3 }, { port: 1, host: 'one' }] });
  });

  test('--move renames fields and leaves the schema alone', async ({ expect }) => {
    const ports = (name: string) => ({
      type: 'array',
      items: objectOf({ name: 'string', [name]: 'integer' }),
    });
    const crd = await installCrd(plane, crdWith({ colour: 'string', ports: ports('num') }));
    const spec = {
      colour: 'red',
      ports: [
        { name: 'a', num: BIG },
        { name: 'b', num: 2 },
      ],
    };
    await createAll(crd, { plain: spec, edited: spec });
    const file = await save(crd);
    const moves = [
      '--move',
      '.spec.colour=.spec.look.color',
      '--move',
      '.spec.ports[*].num=.spec.ports[*].number',
    ];
    expect(await cli(['restore', '--file', file, ...moves])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('upgrade it first'),
    });

    const look = { ...objectOf({ color: { type: 'string', default: 'grey' } }), default: {} };
    await change(next(crd, { look, ports: ports('number') }), 'plain', (now) => !now.colour);
    await patch(crd, 'edited', { look: { color: 'blue' }, ports: [{ name: 'b' }, { name: 'c' }] });
    const upgraded = await ok(api('GET', crdPath(crd)));
    const typo = await cli(['restore', '--file', file, '--move', '.spec.color=.spec.look.color']);
    expect(typo).toMatchObject({ code: 2, stderr: expect.stringContaining('no saved object has a value') });

    expect((await restore(file, ...moves)).code).toBe(0);
    expect(await specs(crd)).toEqual({
      plain: {
        look: { color: 'red' },
        ports: [
          { name: 'a', number: BIG },
          { name: 'b', number: 2 },
        ],
      },
      edited: { look: { color: 'blue' }, ports: [{ name: 'b', number: 2 }, { name: 'c' }] },
    });
    expect(await ok(api('GET', crdPath(crd)))).toEqual(upgraded);
    await ok(
      api('PATCH', objectPath(crd, 'plain'), [{ op: 'remove', path: '/spec/ports/1/number' }], JSON_PATCH),
    );
    expect((await restore(file, ...moves)).code).toBe(0);
    expect((await specs(crd)).plain.ports[1]).toEqual({ name: 'b' });
    expect((await ok(apply(crd, 'plain', { look: { color: 'green' } }, 'git'))).spec.look.color).toBe(
      'green',
    );
  });

  test.for([3, 4] as const)(
    'Helm %i and server-side apply work after a restore',
    async (helm, { expect }) => {
      const crd = crdWith(SPEC);
      const release = uniqueName('release');
      const chart = join(plane.dir, release);
      mkdirSync(join(chart, 'templates'), { recursive: true });
      writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: widgets\nversion: 1.0.0\n');
      async function deploy(spec: Record<string, any>) {
        writeFileSync(join(chart, 'templates', 'crd.yaml'), JSON.stringify(next(crd, spec), undefined, 1));
        await succeed(plane.helm(helm, ['upgrade', '--install', release, chart]));
        await waitUntilServed(plane, crd);
      }
      await deploy(SPEC);
      await ok(apply(crd, 'a', { size: 1, color: 'red' }, 'git'));
      const file = await save(crd);
      await deploy({ size: 'integer' });
      await eventually(async () => !(await ok(api('GET', objectPath(crd, 'a')))).spec.color);
      await rewrite(crd, 'a');
      expect(await restore(file)).toMatchObject({ code: 0, counts: { merged: 1 } });
      await deploy({ ...SPEC, shape: 'string' });
      expect((await ok(apply(crd, 'a', { size: 1, color: 'blue' }, 'git'))).spec.color).toBe('blue');
      expect((await ok(apply(crd, 'a', { size: 1 }, 'git'))).spec).toEqual({ size: 1 });

      const later = await save(crd);
      await deleteCrd(crd);
      expect((await restore(later)).code).toBe(0);
      await deploy({ ...SPEC, weight: 'integer' });
      const { spec } = await ok(api('GET', crdPath(crd)));
      expect(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).toHaveProperty('weight');
    },
  );
});

const withVersions = (group: string | undefined, versions: Record<string, object>, storage: string) =>
  testCrd({
    group,
    versions: Object.entries(versions).map(([name, spec]) =>
      testVersion(name, objectOf(spec as any), { storage: name === storage }),
    ),
  });

describe.concurrent('versions', () => {
  test("a dropped version is put back from the CRD's previous form alone", async ({ expect }) => {
    const crd = await installCrd(plane, withVersions(undefined, { v1: SPEC }, 'v1'));
    await create(crd, 'a', { size: 1 });
    await ok(updateCrd(plane, withVersions(crd.spec.group, { v1: SPEC, v2: SPEC }, 'v2')));
    const previous = await ok(api('PATCH', `${crdPath(crd)}/status`, { status: { storedVersions: ['v2'] } }));
    const dropped = withVersions(crd.spec.group, { v2: SPEC }, 'v2');
    const file = await fileOf(previous, dropped, []);
    await ok(updateCrd(plane, dropped));
    await eventually(async () => (await api('GET', objectPath(dropped, 'a'))).status === 500);

    const { code, report } = await restore(file);
    expect([code, report.crds[0].changes]).toEqual([0, ['version v1', 'v1 in status.storedVersions']]);
    expect((await ok(api('GET', objectPath(dropped)))).items).toMatchObject([{ spec: { size: 1 } }]);
    expect((await updateCrd(plane, dropped)).status).toBe(422);
  });

  test('objects come back while their conversion webhook is down', async ({ expect }) => {
    const webhook = await startConversionWebhook();
    const manifest = withVersions(undefined, { v1: SPEC, v2: SPEC }, 'v1');
    manifest.spec.conversion = webhook.conversion;
    const crd = await installCrd(plane, manifest);
    await create(crd, 'a', { size: 1 });
    await ok(
      api('PATCH', `${objectPath(crd, 'a', { version: 'v2' })}?fieldManager=other`, {
        spec: { color: 'red' },
      }),
    );
    const before = await contents(crd);
    const file = await save(crd);
    await deleteCrd(crd);
    webhook.close();
    expect(await restore(file)).toMatchObject({ code: 0, counts: { created: 1 } });
    expect(await contents(crd)).toEqual(before);
  });

  test('edits that land during a restore are kept', async ({ expect }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    await create(crd, 'a', { size: 0, color: 'red' });
    const file = await save(crd);
    await change(next(crd, { size: 'integer' }), 'a', (now) => !now.color);
    await rewrite(crd, 'a');
    let size = 0;
    await startAdmissionWebhook(
      plane,
      { rules: [webhookRule(crd.spec.group, 'widgets', ['UPDATE'])] },
      async ({ object }) => {
        if (object.spec.color && size < 2) await patch(crd, 'a', { size: ++size });
        return undefined;
      },
    );
    expect((await restore(file)).code).toBe(0);
    expect(await specs(crd)).toEqual({ a: { size: 2, color: 'red' } });
  });

  test('a new storage version gets the fields that it pruned', async ({ expect }) => {
    const crd = await installCrd(plane, withVersions(undefined, { v1: SPEC }, 'v1'));
    await create(crd, 'a', { size: 1, color: 'red' });
    const file = await save(crd);
    await ok(updateCrd(plane, withVersions(crd.spec.group, { v1: SPEC, v2: { size: 'integer' } }, 'v2')));
    await eventually(async () => {
      await rewrite(crd, 'a');
      return !(await specs(crd)).a.color;
    });
    expect(await restore(file)).toMatchObject({
      code: 0,
      report: { crds: [{ changes: ['v2 .spec.color'] }] },
    });
    expect((await specs(crd)).a).toEqual({ size: 1, color: 'red' });
  });
});

describe.concurrent('snapshots', () => {
  test('are saved in the cluster, listed, exported and deleted', async ({ expect }) => {
    const crd = await installCrd(
      plane,
      crdWith({ size: 'integer', words: { type: 'array', items: { type: 'string' } } }),
    );
    await create(crd, 'a', {
      size: BIG,
      words: ['yes', 'n', '0X1F', '1_0', '1e3', '+.5', '2001-01-01', 'two\nlines', '~'],
    });
    const before = await contents(crd);
    const { name } = crd.metadata;
    expect(await cli(['snapshot', 'save', name])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--file'),
    });

    const snapshot = (...args: string[]) => cli(['snapshot', ...args, '-n', 'kube-public']);
    const list = async (...flags: string[]) =>
      JSON.parse((await succeed(snapshot('list', '-o', 'json', ...flags))).stdout).snapshots;
    await succeed(snapshot('save', name));
    const [{ id }] = JSON.parse((await succeed(snapshot('save', name, '-o', 'json'))).stdout).snapshots;
    const listed = await list();
    expect(listed).toMatchObject([
      { id, crd: name, user: 'admin', cause: 'manual', objects: 1, complete: true },
      {},
    ]);
    expect(await list('--crd', '*.other.io')).toEqual([]);

    for (const format of ['yaml', 'json']) {
      await ok(api('DELETE', objectPath(crd, 'a')));
      const { stdout: input } = await succeed(snapshot('export', id, '-o', format));
      // The CRD exists, which kubectl reports before it goes on to the object.
      expect((await plane.kubectl(['create', '-f', '-'], { input })).stderr).toMatch(
        /^[^\n]*AlreadyExists[^\n]*\n$/,
      );
      expect(await contents(crd)).toEqual(before);
    }
    await ok(api('DELETE', objectPath(crd, 'a')));
    await succeed(cli(['restore', id, '-n', 'kube-public']));
    expect(await contents(crd)).toEqual(before);

    expect((await snapshot('delete', id, 'no-such-id')).code).toBe(2);
    await succeed(snapshot('delete', id));
    expect(await list()).toEqual([listed[1]]);
  });

  test('one that is cut short is never taken for a whole one', async ({ expect }) => {
    const crd = await installCrd(plane, crdWith(SPEC));
    await create(crd, 'a', { size: 1 });
    const file = await save(crd);
    const whole = `${file}-whole`;
    writeFileSync(whole, readFileSync(file));
    writeFileSync(file, readFileSync(file).subarray(0, -5));
    expect((await restore(whole, '--file', file)).code).toBe(0);
    expect((await cli(['restore', whole])).stderr).toContain('a file needs --file');
    expect(await cli(['restore', '--file', file])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('is not complete'),
    });
    expect((await cli(['snapshot', 'export', '--file', file])).code).toBe(1);
  });

  test("one that holds another kind than its CRD's is refused before any write", async ({ expect }) => {
    const map = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'stray', namespace: 'default' } };
    const builtIn = testCrd({ group: 'coordination.k8s.io', kind: 'Lease' });
    for (const [crd, object] of [
      [testCrd(), map],
      [builtIn, testObject(builtIn, 'stray')],
    ]) {
      const result = await cli(['restore', '--file', await fileOf(crd, undefined, [object], 'delete')]);
      expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('Nothing was changed') });
      expect((await api('GET', `${CRDS}/${crd.metadata.name}`)).status).toBe(404);
    }
  });
});

describe('with a guard in the cluster', () => {
  test('a version that is narrower than the storage version comes back without pruning it', async ({
    expect,
  }) => {
    const small = { size: 'integer', legacy: 'string' };
    const cases = await Promise.all(
      [false, true].map(async (isStranded) => {
        const first = await installCrd(plane, withVersions(undefined, { v1: small }, 'v1'));
        if (isStranded) await create(first, 'old', { size: 1 });
        const crd = withVersions(first.spec.group, { v1: small, v2: SPEC }, 'v2');
        await ok(updateCrd(plane, crd));
        await eventually(() => create(crd, 'new', { color: 'red' }));
        const previous = await ok(
          api('PATCH', `${crdPath(crd)}/status`, { status: { storedVersions: ['v2'] } }),
        );
        const dropped = withVersions(crd.spec.group, { v2: SPEC }, 'v2');
        await ok(updateCrd(plane, dropped));
        return { crd, file: await fileOf(previous, dropped, []) };
      }),
    );
    const guard = await startGuard({ plane });
    await registerWebhook(plane, guard);
    const { code, report } = await restore(cases[0]!.file, '--file', cases[1]!.file).finally(guard.stop);
    expect(report.crds).toMatchObject([{ outcome: 'repaired' }, { outcome: 'repaired' }]);
    expect(code).toBe(0);
    const [used, stranded] = await Promise.all(
      cases.map(({ crd }) => ok(api('GET', objectPath(crd, undefined, { version: 'v1' })))),
    );
    expect(used.items).toMatchObject([{ spec: { color: 'red' } }]);
    expect(stranded.items).toHaveLength(2);
  });
});
