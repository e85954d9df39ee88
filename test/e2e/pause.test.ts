import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import {
  type ControlPlane,
  conversionAt,
  crdPath,
  createObject,
  eventually,
  freePort,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  PROJECT_ROOT,
  run,
  runCli,
  startControlPlane,
  startConversionWebhook,
  startGuard,
  succeed,
  testCrd,
  testVersion,
  tool,
  updateCrd,
} from '../harness/index.ts';
import { eventsOn, overwriteState, type Replicas, startReplicas } from '../harness/replicas.ts';

const NAMESPACE = 'crd-guard';
const CONFIG_MAP = `/api/v1/namespaces/${NAMESPACE}/configmaps/crd-guard-pause`;
let plane: ControlPlane;
let replicas: Replicas;
let first: any;
let second: any;

beforeAll(async () => {
  plane = await startControlPlane();
  replicas = await startReplicas(plane, NAMESPACE);
  first = await installCrd(plane, testCrd({ group: 'keda.sh' }));
  second = await installCrd(plane, testCrd());
});
afterEach(() => overwriteState(plane, NAMESPACE, 'crd-guard-pause', { data: {} }));
afterAll(async () => {
  await replicas?.stop();
  await plane?.stop();
});

const pause = (...flags: string[]) =>
  replicas.cli('pause', '--for', '1h', '--reason', 'rolling back', ...flags);
const removeField = (crd: any) =>
  updateCrd(plane, testCrd({ group: crd.spec.group, spec: objectOf({ size: 'integer' }) }), { dryRun: true });
/** What each replica answers, with no waiting. */
const statuses = async (crd: any) => [(await removeField(crd)).status, (await removeField(crd)).status];
const [ALLOWED, DENIED] = [
  [200, 200],
  [403, 403],
];

async function shell(command: string) {
  const PATH = `${dirname(await tool('kubectl'))}:${process.env.PATH}`;
  return succeed(
    run('sh', ['-c', command], { env: { PATH, KUBECONFIG: plane.kubeconfig, HOME: plane.dir } }),
  );
}

test('a pause and its end hold on both replicas when the command returns, and are on record', async () => {
  expect(await statuses(first)).toEqual(DENIED);
  await succeed(pause());
  expect(await statuses(first)).toEqual(ALLOWED);
  expect((await removeField(first)).warnings.join()).toMatch(/would be denied \(paused: rolling back\)/);
  await eventually(async () => expect(await replicas.metric('crd_guard_pause_active')).toBe(2));

  await succeed(replicas.cli('resume'));
  expect(await statuses(first)).toEqual(DENIED);
  await eventually(async () => {
    expect(await replicas.metric('crd_guard_pause_active')).toBe(0);
    expect((await replicas.history()).pauses).toMatchObject([
      { crd: '*', reason: 'rolling back', user: 'admin', resumed: expect.any(String) },
    ]);
    const events = (await eventsOn(plane, NAMESPACE)).map(({ reason, count }) => `${reason} ${count}`);
    expect(events.sort()).toEqual(['Paused 1', 'Resumed 1']);
  });
  expect(replicas.guards[0]!.logs().filter((line) => line.pause)).toHaveLength(2);
  expect(replicas.guards[0]!.logs().filter(({ level }) => level === 'error')).toEqual([]);
});

test('a pause needs no reason', async () => {
  expect((await succeed(replicas.cli('pause', '--for', '1h'))).stdout).toMatch(
    /all CRDs until \S+, by admin\n/,
  );
  expect(await statuses(first)).toEqual(ALLOWED);
  expect((await removeField(first)).warnings.join()).toContain('would be denied (paused)');
});

test('pauses with different globs stand side by side', async () => {
  await succeed(pause('--crd', '*.keda.sh'));
  expect([await statuses(first), await statuses(second)]).toEqual([ALLOWED, DENIED]);
  const { stderr } = await succeed(pause('--crd', second.metadata.name, '--crd', 'keda.sh'));
  expect(stderr).toBe('No CRD matches keda.sh.\n');
  expect([await statuses(first), await statuses(second)]).toEqual([ALLOWED, ALLOWED]);
  const listed = async (glob: string) =>
    (await replicas.history('--crd', glob)).pauses
      .map(({ crd }: any) => crd)
      .filter((crd: string) => crd !== '*')
      .sort();
  await eventually(async () => expect(await listed('*sh')).toEqual(['*.keda.sh', 'keda.sh']));
  expect(await listed('scaled*')).toContain('*.keda.sh');
  expect(await listed('jobs.keda.sh')).toEqual(['*.keda.sh']);
  expect(await listed('*.other.org')).toEqual([]);
  expect((await succeed(replicas.cli('resume', '--crd', '*keda.sh'))).stdout).toContain('Still paused');
  expect([await statuses(first), await statuses(second)]).toEqual([DENIED, ALLOWED]);
});

test('a pause expires by itself', async () => {
  await succeed(pause('--for', '8s'));
  expect(await statuses(first)).toEqual(ALLOWED);
  await eventually(async () => expect(await statuses(first)).toEqual(DENIED));
  expect(await replicas.metric('crd_guard_pause_active')).toBe(0);
  expect((await replicas.history()).pauses.at(-1)).not.toHaveProperty('resumed');
});

test('deletion stays denied unless the pause allows it', async () => {
  const crd = await installCrd(plane, testCrd());
  await createObject(plane, crd, 'cart');
  await succeed(pause());
  const { status, body } = await plane.api('DELETE', crdPath(crd));
  expect(status).toBe(403);
  expect(body.message).not.toContain('crd-guard pause');
  await succeed(pause('--allow-deletion'));
  await ok(plane.api('DELETE', crdPath(crd)));
});

test('the pause that a denial suggests covers that API group', async () => {
  const [, flags] = /crd-guard (pause .*)/.exec((await removeField(first)).body.message)!;
  await succeed(replicas.cli(...flags!.replaceAll("'", '').split(' ')));
  expect([await statuses(first), await statuses(second)]).toEqual([ALLOWED, DENIED]);
});

test('the kubectl commands in the docs pause and resume, again and again', async () => {
  const docs = readFileSync(join(PROJECT_ROOT, 'docs/pause.md'), 'utf8');
  const [start, end] = [...docs.matchAll(/```sh\n([^`]*kubectl[^`]*)```/g)].map((block) => block[1]!);
  for (let round = 0; round < 2; round++) {
    await eventually(() => ok(plane.api('GET', CONFIG_MAP)));
    await shell(start!);
    expect([await statuses(first), await statuses(second)]).toEqual([ALLOWED, DENIED]);
    await shell(end!);
    expect(await statuses(first)).toEqual(DENIED);
  }
  const { until } = await eventually(
    async () => (await replicas.history()).pauses.find(({ reason }: any) => reason.includes('KEDA')) ?? false,
  );
  expect(Date.parse(until) - Date.now()).toBeLessThan(3_600_000);
});

test.each([
  ['no time', { reason: 'x' }],
  ['a time with no zone', { until: '2999-01-01 00:00' }],
  ['a mistyped key', { until: '2999-01-01T00:00:00Z', crds: 'other.example.com' }],
  ['a later format', { version: '2', until: '2999-01-01T00:00:00Z' }],
])('a pause with %s is no pause, and is counted', async (_, data) => {
  const errors = async () => (await replicas.metric('crd_guard_state_errors_total{state="pause"}')) || 0;
  const before = await errors();
  await overwriteState(plane, NAMESPACE, 'crd-guard-pause', { data });
  expect(await statuses(first)).toEqual(DENIED);
  expect(await errors()).toBeGreaterThan(before);
  // The command repairs damage, and leaves a later release's state alone.
  const isLater = 'version' in data;
  expect((await pause()).code).toBe(isLater ? 2 : 0);
  expect(await statuses(first)).toEqual(isLater ? DENIED : ALLOWED);
});

test.each([
  [['--for', '60'], 'length of time'],
  [['--for', '-1h'], 'length of time'],
  [['--for', '0s'], 'length of time'],
  [['--for', '8d'], 'at most 7d'],
  [['--reason', ' '], 'empty'],
  [['--crd', 'a,b'], "CRD's name"],
  [['--namespace', 'missing'], 'not found'],
])('pause %j is refused', async (flags, cause) => {
  expect(await pause(...flags)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(cause),
  });
});

test("a pause takes write access to the guard's namespace, and nothing more", async () => {
  const pauseAs = async (verbs: string[]) => {
    const rule = { apiGroups: [''], resources: ['configmaps'], resourceNames: ['crd-guard-pause'], verbs };
    const { kubeconfig } = await limitedUser(plane, [rule]);
    return runCli(['pause', '--for', '1h', '--reason', 'x', '--crd', '*.sh', '--kubeconfig', kubeconfig]);
  };
  expect(await pauseAs(['get'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('needs the right'),
  });
  expect(await statuses(first)).toEqual(DENIED);
  await succeed(pauseAs(['get', 'patch']));
  expect(await statuses(first)).toEqual(ALLOWED);
});

test('a rollback that repairs a broken conversion webhook can be made by following the denial', async () => {
  const converter = await startConversionWebhook();
  const [working, broken] = [converter.conversion, conversionAt(`https://127.0.0.1:${await freePort()}`)];
  const group = 'conversion.example.com';
  const release = (conversion: object, storage: string, spec: object) => {
    const crd = testCrd({
      group,
      versions: ['v1', 'v2'].map((name) => testVersion(name, spec, { storage: name === storage })),
    });
    crd.spec.conversion = conversion;
    return crd;
  };
  const old = release(working, 'v1', objectOf({ size: 'integer' }));
  await installCrd(plane, old);
  await createObject(plane, old, 'cart', { size: 3 });
  await ok(updateCrd(plane, release(broken, 'v2', objectOf({ size: 'integer', color: 'string' }))));
  const read = () => plane.api('GET', objectPath(old, 'cart', { version: 'v2' }));
  await eventually(async () => (await read()).status === 500);

  const { status, body } = await updateCrd(plane, old);
  expect(status).toBe(403);
  expect(body.message).toContain('could not look');
  await shell(/kubectl annotate .*/.exec(body.message)![0]);
  await ok(updateCrd(plane, old));
  await eventually(async () => expect((await ok(read())).spec).toEqual({ size: 3 }));
  converter.close();
});

test('pauses are still recorded after the API server restarts', async () => {
  await plane.restartApiServer();
  await succeed(pause('-n', NAMESPACE, '--reason', 'after the restart'));
  await eventually(async () =>
    expect((await replicas.history()).pauses.at(-1).reason).toBe('after the restart'),
  );
});

test('a guard that starts before its namespace exists is soon ready for a pause', async () => {
  const guard = await startGuard({ plane, args: ['--namespace', 'late'] });
  await eventually(() => guard.logs().some(({ state }) => state === 'pause'));
  await ok(plane.api('POST', '/api/v1/namespaces', { metadata: { name: 'late' } }));
  const path = '/api/v1/namespaces/late/configmaps/crd-guard-pause';
  const { data } = await eventually(() => ok(plane.api('GET', path))).finally(guard.stop);
  expect(data).toEqual({ version: '1' });
  await ok(plane.api('DELETE', path));
});

describe('finding the guard', () => {
  test('of two namespaces with state it takes the one that the labelled webhook names', async () => {
    await overwriteState(plane, 'default', 'crd-guard-pause', { data: {} });
    expect(await pause()).toMatchObject({ code: 2, stderr: expect.stringContaining('crd-guard, default') });

    const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
    const webhook = {
      name: 'changes.crd-guard.dev',
      clientConfig: { service: { namespace: NAMESPACE, name: 'crd-guard' } },
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
    };
    const metadata = { name: 'chart', labels: { 'app.kubernetes.io/name': 'crd-guard' } };
    await ok(plane.api('POST', path, { metadata, webhooks: [webhook] }));
    await succeed(pause());
    expect(await statuses(first)).toEqual(ALLOWED);
    for (const result of [
      await pause('-n', 'kube-public'),
      await replicas.cli('history', '-n', 'kube-public'),
    ])
      expect(result).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('runs in namespace crd-guard'),
      });
    await ok(plane.api('DELETE', `${path}/chart`));
  });

  test('a pause that no guard would read is no success', async () => {
    await Promise.all(replicas.guards.map((guard) => guard.stop()));
    await ok(plane.api('DELETE', CONFIG_MAP));
    const leftover = '/api/v1/namespaces/default/configmaps/crd-guard-pause';
    expect(await pause()).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('withdrawn'),
    });
    expect((await ok(plane.api('GET', leftover))).data).toEqual({ version: '1' });

    await ok(plane.api('DELETE', leftover));
    for (const result of [await pause(), await replicas.cli('resume'), await replicas.cli('history')])
      expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('found no crd-guard') });
    expect(await pause('-n', 'default')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('No guard'),
    });
  });
});
