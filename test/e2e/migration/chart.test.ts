// Migrations through the real chart with its default values.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart } from '../../harness/chart.ts';
import { installUsedCrd } from '../../harness/chart-traffic.ts';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  objectOf,
  objectPath,
  ok,
  runCli,
  startAdmissionWebhook,
  startControlPlane,
  startConversionWebhook,
  succeed,
  testObject,
  updateCrd,
} from '../../harness/index.ts';
import {
  backdate,
  dropV1,
  editSpec,
  handTrim,
  inEtcd,
  readState,
  refuseWritesThroughV1,
  rewrite,
  serverSideApply,
  storedVersions,
  switchTo,
  watermarked,
  widgets,
} from './support.ts';

let plane: ControlPlane;

beforeAll(async () => {
  plane = await startControlPlane();
  const release = await installChart(plane);
  plane.onStop(release.killAll);
  await release.startReplica();
  await installUsedCrd(plane);
});
afterAll(() => plane?.stop());

const migrate = (crd: any) =>
  runCli(['migrate', crd.metadata.name, '--kubeconfig', plane.kubeconfig], { cwd: plane.dir });
const marked = (crd: any) => watermarked(plane, crd, 'v1', 'crd-guard');
const useToken = (text: string) => succeed(plane.kubectl(/kubectl (annotate .*)/.exec(text)![1]!.split(' ')));
const tryDrop = (crd: any) =>
  updateCrd(plane, { ...crd, spec: { ...crd.spec, versions: crd.spec.versions.slice(1) } }, { dryRun: true });

/** Switches to v2 while a webhook holds a create, or an update, of the object `late`. `land` lets it go. */
async function switchAcrossHeldWrite(crd: any, isUpdate = false) {
  if (isUpdate) await createObject(plane, crd, 'late', { size: 1 });
  let isHeld = false;
  let letGo = () => {};
  const held = new Promise<void>((resolve) => (letGo = resolve));
  const rules = [{ apiGroups: [crd.spec.group], apiVersions: ['*'], resources: ['*'], operations: ['*'] }];
  const webhook = await startAdmissionWebhook(plane, { rules }, ({ object }) => {
    if (isHeld || object?.metadata.name !== 'late') return;
    isHeld = true;
    return held;
  });
  plane.onStop(webhook.stop);
  const write = isUpdate
    ? plane.api('PATCH', objectPath(crd, 'late'), { spec: { size: 2 } })
    : plane.api(
        'POST',
        objectPath(crd, undefined, { namespace: 'default' }),
        testObject(crd, 'late', { size: 2 }),
      );
  await eventually(() => isHeld);
  await switchTo(plane, crd, 'v2');
  return async function land() {
    letGo();
    await ok(write);
    expect(await plane.storedVersion(crd, 'late')).toBe('v1');
  };
}

/** The requests of Kubernetes' own migrator. This API server has no `observedGeneration` in a condition. */
function builtInMigrator(crd: any) {
  const apply = (path: string, query: string, body: object) =>
    plane.api('PATCH', `${path}?${query}`, body, { contentType: 'application/apply-patch+yaml' });
  const report = (status: string, reason: string, rest = {}) =>
    eventually(async () => {
      const { apiVersion, kind, metadata } = await ok(plane.api('GET', crdPath(crd)));
      const lastTransitionTime = new Date().toISOString();
      const reply = await apply(
        `${crdPath(crd)}/status`,
        'fieldManager=migration-runner-controller&force=true',
        {
          apiVersion,
          kind,
          metadata: { name: metadata.name, resourceVersion: metadata.resourceVersion },
          status: { conditions: [{ type: 'StorageMigrating', status, reason, lastTransitionTime }], ...rest },
        },
      );
      return reply.status !== 409 && reply;
    });
  return {
    async rewriteAll() {
      await ok(report('True', 'MigrationRunning'));
      for (const { apiVersion, kind, metadata } of (await ok(plane.api('GET', objectPath(crd)))).items) {
        const { uid, resourceVersion, name } = metadata;
        const body = { apiVersion, kind, metadata: { uid, resourceVersion } };
        await ok(apply(objectPath(crd, name), 'fieldManager=storage-version-migrator-controller', body));
      }
    },
    finish: (reason: string, status: object = { storedVersions: ['v2'] }) => report('False', reason, status),
  };
}

describe.concurrent('stored versions', () => {
  test('migrate outlasts a write that is held across the switch, and says why it waits', async () => {
    const { crd } = await widgets(plane, 1);
    const land = await switchAcrossHeldWrite(crd);
    const migration = migrate(crd);
    await sleep(8000);
    await land();
    expect(await migration).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/waiting \d+ s, since the admission webhook \S+ may still hold a write/),
    });
    expect(await inEtcd(plane, crd, ['w0', 'late'])).toEqual(['v2', 'v2']);
    await dropV1(plane, crd);
    await ok(plane.api('GET', objectPath(crd, 'late')));
  });

  test('a write that landed late is kept in the state, as etcd soon forgets how it came about', async () => {
    const { crd, names } = await widgets(plane, 1);
    const land = await switchAcrossHeldWrite(crd);
    await marked(crd);
    await rewrite(plane, crd, names);
    await land();
    const { resourceVersion } = (await ok(plane.api('GET', objectPath(crd, 'late')))).metadata;
    await eventually(
      async () => {
        const run = (await readState(plane, 'crd-guard'))[crd.metadata.uid].retired.v1;
        expect([run.seenAt, run.late]).toEqual([undefined, [resourceVersion]]);
      },
      { timeoutMs: 120_000, intervalMs: 1000 },
    );
    expect((await handTrim(plane, crd)).body.message).toContain('1 of 2 objects (default/late)');
    await rewrite(plane, crd, ['late']);
    expect(await handTrim(plane, crd)).toMatchObject({ status: 200, warnings: [] });
  });

  test.each([
    ['create', false],
    ['update', true],
  ])(
    'one %s that is held across the switch is not proven, while the other objects are',
    async (_, isUpdate) => {
      const { crd, names } = await widgets(plane, 1);
      const land = await switchAcrossHeldWrite(crd, isUpdate);
      await marked(crd);
      await rewrite(plane, crd, names);
      await land();
      await sleep(1000);
      await createObject(plane, crd, 'new', { size: 1 });
      const denied = await handTrim(plane, crd);
      expect(denied.body.message).toMatch(/stored-version-unmigrated v1.*1 of 3 objects \(default\/late\)/);
      expect((await builtInMigrator(crd).finish('MigrationSucceeded')).body.message).toContain(
        '(default/late)',
      );
      await rewrite(plane, crd, ['late']);
      expect(await handTrim(plane, crd)).toMatchObject({ status: 200, warnings: [] });
    },
  );

  test('a held write that lands after the trim stops the drop', async () => {
    const { crd, names } = await widgets(plane, 1);
    const land = await switchAcrossHeldWrite(crd);
    await marked(crd);
    await sleep(1000);
    await rewrite(plane, crd, names);
    await ok(handTrim(plane, crd));
    await createObject(plane, crd, 'new', { size: 1 });
    await ok(tryDrop(crd));
    await land();
    expect((await tryDrop(crd)).body.message).toMatch(/stored-version-unmigrated v1.*\(default\/late\)/);
    await rewrite(plane, crd, ['late']);
    await ok(tryDrop(crd));
  });

  test("Kubernetes' migrator may trim straight after a switch, but only when it has succeeded", async () => {
    const [{ crd, names }, failed] = await Promise.all([widgets(plane, 2), widgets(plane, 1)]);
    await switchTo(plane, crd, 'v2');
    await sleep(1000);
    const migrator = builtInMigrator(crd);
    await migrator.rewriteAll();
    expect(await migrator.finish('MigrationSucceeded')).toMatchObject({ status: 200, warnings: [] });
    expect([await storedVersions(plane, crd), await inEtcd(plane, crd, names)]).toEqual([
      ['v2'],
      ['v2', 'v2'],
    ]);

    await switchTo(plane, failed.crd, 'v2');
    expect((await builtInMigrator(failed.crd).finish('MigrationFailed')).status).toBe(403);
    // A report of success that an earlier migration left behind does not cover a trim by hand.
    await ok(builtInMigrator(failed.crd).finish('MigrationSucceeded', {}));
    expect((await handTrim(plane, failed.crd)).status).toBe(403);
  });

  test.each(['is not served', 'refuses the dry run'])(
    'migrate rewrites nothing while the old version %s',
    async (fault) => {
      const converter = await startConversionWebhook((object) => ({
        ...object,
        spec: { size: object.spec.size },
      }));
      plane.onStop(converter.close);
      const { crd } = await widgets(plane, 0);
      await createObject(plane, crd, 'w0', { size: 1, color: 'red' });
      await editSpec(plane, crd, (spec) => (spec.conversion = converter.conversion));
      await switchTo(plane, crd, 'v2');
      if (fault === 'is not served')
        await editSpec(plane, crd, ({ versions }) => (versions[0].served = false));
      else await refuseWritesThroughV1(plane, crd, 'w0');
      const why =
        fault === 'is not served' ? /Serve v1 again/ : /could not be checked \(denied by .*default\/w0/;
      expect(await migrate(crd)).toMatchObject({ code: 1, stdout: expect.stringMatching(why) });

      // A trim by hand makes it no safer.
      await useToken((await handTrim(plane, crd)).body.message);
      await ok(handTrim(plane, crd));
      expect(await migrate(crd)).toMatchObject({ code: 1, stdout: expect.stringMatching(why) });
      expect((await plane.stored(crd, 'w0')).spec).toEqual({ size: 1, color: 'red' });
    },
  );

  test('migrate erases a hidden value only when that is allowed', async () => {
    const { crd } = await widgets(plane, 1);
    await createObject(plane, crd, 'w1', { size: 1, color: 'red' });
    for (const { schema } of crd.spec.versions)
      schema.openAPIV3Schema.properties.spec = objectOf({ size: 'integer' });
    await useToken((await updateCrd(plane, crd)).body.message);
    await eventually(() => ok(updateCrd(plane, crd)));
    await eventually(async () => !(await ok(plane.api('GET', objectPath(crd, 'w1')))).spec.color);
    expect(await migrate(crd)).toMatchObject({ code: 0, stdout: expect.stringContaining('nothing to trim') });

    await switchTo(plane, crd, 'v2');
    await marked(crd);
    await backdate(plane, crd);
    const { code, stdout } = await migrate(crd);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/\.spec\.color.*hidden.*\(default\/w1\)/)]);
    expect((await plane.stored(crd, 'w1')).spec).toEqual({ size: 1, color: 'red' });
    await useToken(stdout);
    expect((await migrate(crd)).code).toBe(0);
    expect((await plane.stored(crd, 'w1')).spec).toEqual({ size: 1 });
  });

  test('a drop is denied for an object that is applied through the version, and warned of for others', async () => {
    const { crd, names } = await widgets(plane, 2);
    await ok(serverSideApply(plane, crd, 'w0', { color: 'red' }, 'v1'));
    await switchTo(plane, crd, 'v2');
    await marked(crd);
    await rewrite(plane, crd, names);
    await ok(handTrim(plane, crd));
    expect((await tryDrop(crd)).body.message).toMatch(
      /managed-fields-stale v1.*1 of 2 objects \(default\/w0\)/,
    );
    await ok(serverSideApply(plane, crd, 'w0', { color: 'red' }, 'v2'));
    const warned = await tryDrop(crd);
    expect([warned.status, warned.warnings.join()]).toEqual([
      200,
      expect.stringMatching(/managed-fields-stale v1.*default\/w1/),
    ]);
    expect((await migrate(crd)).code).toBe(0);
    expect((await dropV1(plane, crd)).warnings.join()).not.toContain('managed-fields-stale');
  });
});
