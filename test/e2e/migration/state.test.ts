import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { StateDocument } from '../../../src/cluster/state.ts';
import { AFTERCARE } from '../../../src/features/aftercare/problems.ts';
import { WATERMARK_FORMAT } from '../../../src/features/migration/watermark-state.ts';
import { connectWithKubeconfig } from '../../../src/kube/connect.ts';
import {
  type ControlPlane,
  crdPath,
  eventually,
  type Guard,
  type GuardOptions,
  limitedUser,
  objectPath,
  ok,
  startControlPlane,
  startGuard,
  testReview,
} from '../../harness/index.ts';
import {
  readState,
  rewrite,
  startProxy,
  STATE,
  switchTo,
  touchSpec,
  watermarked,
  widgets,
} from './support.ts';

let plane: ControlPlane;
const guards: Guard[] = [];

beforeAll(async () => {
  plane = await startControlPlane({ shared: false });
});
afterEach(() => Promise.all(guards.splice(0).map((guard) => guard.stop())));
afterAll(() => plane?.stop());

async function replica(options: GuardOptions = { plane }) {
  guards.push(await startGuard(options));
  return guards.at(-1)!;
}

async function allowsTrim(guard: Guard, crd: any) {
  const live = await ok(plane.api('GET', crdPath(crd)));
  const trimmed = { ...live, status: { ...live.status, storedVersions: ['v2'] } };
  return (await guard.review(testReview(live, trimmed, { subResource: 'status' }))).allowed;
}

async function migrated() {
  const { crd, names } = await widgets(plane, 1);
  await switchTo(plane, crd, 'v2');
  await watermarked(plane, crd);
  await rewrite(plane, crd, names);
  return crd;
}

const stateErrors = (guard: Guard) => guard.logs().filter(({ state }) => state === 'watermarks');
const reader = (...verbs: string[]) => limitedUser(plane, [{ apiGroups: ['*'], resources: ['*'], verbs }]);

test('a watermark outlives the guard and edits made while it was down, but not a switch back and forth', async () => {
  const first = await replica();
  const [edited, flipped, deleted] = await Promise.all([migrated(), migrated(), migrated()]);
  const before = await readState(plane);
  await first.kill();

  for (let edits = 0; edits < 3; edits++) await touchSpec(plane, edited);
  await switchTo(plane, flipped, 'v1');
  await eventually(async () => {
    await rewrite(plane, flipped, ['w0']);
    return (await plane.storedVersion(flipped, 'w0')) === 'v1';
  });
  await switchTo(plane, flipped, 'v2');
  await ok(plane.api('DELETE', crdPath(deleted)));

  const second = await replica();
  expect([await allowsTrim(second, edited), await allowsTrim(second, flipped)]).toEqual([true, false]);
  expect(await watermarked(plane, edited)).toBe(before[edited.metadata.uid].retired.v1.watermark);
  await watermarked(plane, flipped);
  expect(await allowsTrim(second, flipped)).toBe(false);
  await eventually(async () => expect(await readState(plane)).not.toHaveProperty(deleted.metadata.uid));
  expect(stateErrors(second)).toEqual([]);
});

test("a replica that cannot watch uses another's watermark, and no outdated one", async () => {
  const watcher = await replica();
  const blind = await replica({ plane: await reader('get', 'list') });
  const crd = await migrated();
  expect(await allowsTrim(blind, crd)).toBe(true);
  await watcher.stop();
  await switchTo(plane, crd, 'v1');
  await switchTo(plane, crd, 'v2');
  expect(await allowsTrim(blind, crd)).toBe(false);
});

test('CRDs that are older than the guard get watermarks: at a switch, or at once for a status set by hand', async () => {
  const [{ crd }, forged] = await Promise.all([widgets(plane, 0), widgets(plane, 0)]);
  await ok(plane.api('PATCH', `${crdPath(forged.crd)}/status`, { status: { storedVersions: ['v2', 'v1'] } }));
  await replica();
  await watermarked(plane, forged.crd, 'v2');
  await switchTo(plane, crd, 'v2');
  await watermarked(plane, crd);
  expect((await readState(plane))[crd.metadata.uid].retired.v1.cause).toBe('switch');
});

test('the guard reads no CRD that is only created, and misses no switch among edits that it sees late', async () => {
  const reads: string[] = [];
  let held: Promise<unknown> | undefined;
  const proxy = await startProxy(plane, async (_, url) => {
    reads.push(url);
    if (url.includes('/customresourcedefinitions/')) await held;
  });
  await replica({ plane: proxy });
  const [{ crd }, untouched] = await Promise.all([widgets(plane, 0), widgets(plane, 0)]);
  await eventually(() => reads.some((url) => /customresourcedefinitions.*watch=true/.test(url)));

  await (held = switchTo(plane, crd, 'v2').then(() => switchTo(plane, crd, 'v1')));
  await watermarked(plane, crd, 'v2');
  expect((await readState(plane))[crd.metadata.uid].retired.v2.cause).toBe('rollback');
  expect(reads).toContain(crdPath(crd));
  expect(reads).not.toContain(crdPath(untouched.crd));
});

test('a guard that cannot write its state works from memory', async () => {
  const guard = await replica({ plane: await reader('get', 'list', 'watch') });
  const { crd } = await widgets(plane, 1);
  await switchTo(plane, crd, 'v2');
  await eventually(() => stateErrors(guard).length > 0);
  expect(await allowsTrim(guard, crd)).toBe(false);
  let size = 0;
  await eventually(async () => {
    await ok(plane.api('PATCH', objectPath(crd, 'w0'), { spec: { size: ++size } }));
    return allowsTrim(guard, crd);
  });
  expect(await readState(plane)).not.toHaveProperty(crd.metadata.uid);
});

test.each([
  ['not JSON', () => '{'],
  ['of the wrong shape', (uid: string) => JSON.stringify({ [uid]: { retired: { v1: { watermark: '0' } } } })],
])('state that is %s approves nothing and is replaced', async (_, damage) => {
  const { crd } = await widgets(plane, 1);
  await switchTo(plane, crd, 'v2');
  await ok(plane.api('PATCH', STATE, { data: { state: damage(crd.metadata.uid) } }));
  const guard = await replica();
  expect(await allowsTrim(guard, crd)).toBe(false);
  await watermarked(plane, crd);
  expect(await allowsTrim(guard, crd)).toBe(false);
  expect(stateErrors(guard)[0].error).toContain('damaged');
});

test('the guard keeps its watermarks and sees new switches after the API server restarts', async () => {
  const guard = await replica();
  const earlier = await migrated();
  await plane.restartApiServer();
  const later = await migrated();
  expect([await allowsTrim(guard, earlier), await allowsTrim(guard, later)]).toEqual([true, true]);
});

test('a watermark from a future that etcd has lost proves nothing, in memory or stored', async () => {
  const guard = await replica();
  const { crd, names } = await widgets(plane, 1);
  const restoreEtcd = plane.backUpEtcd!();
  await switchTo(plane, crd, 'v2');
  const lostWatermark = Number(await watermarked(plane, crd));
  const lostState = (await ok(plane.api('GET', STATE))).data;

  // Held still, the guard sees nothing until the new history looks like the old one.
  process.kill(guard.pid, 'SIGSTOP');
  try {
    await restoreEtcd();
    let size = 0;
    const write = () =>
      ok(plane.api('PATCH', objectPath(crd, 'w0', { version: 'v1' }), { spec: { size: ++size } }));
    await eventually(async () => Number((await write()).metadata.resourceVersion) > lostWatermark, {
      intervalMs: 0,
    });
    await switchTo(plane, crd, 'v2');
  } finally {
    process.kill(guard.pid, 'SIGCONT');
  }
  expect(await plane.storedVersion(crd, 'w0')).toBe('v1');
  expect(await allowsTrim(guard, crd)).toBe(false);
  expect(Number(await watermarked(plane, crd))).toBeGreaterThan(lostWatermark);
  expect(await allowsTrim(guard, crd)).toBe(false);

  await guard.stop();
  const state = JSON.parse(lostState.state);
  delete state[crd.metadata.uid].retired.v1.seenAt;
  await ok(plane.api('PATCH', STATE, { data: { state: JSON.stringify(state) } }));
  const next = await replica();
  expect(await allowsTrim(next, crd)).toBe(false);
  await eventually(async () => Number(await watermarked(plane, crd)) > lostWatermark);
  await rewrite(plane, crd, names);
  expect(await allowsTrim(next, crd)).toBe(true);
});

test('state for 3,000 CRDs with the longest names fits in its ConfigMap, and comes back whole', async () => {
  const client = connectWithKubeconfig([plane.kubeconfig], {});
  const name = (index: number) => `${randomUUID()}.${'group-name.'.repeat(19)}k${index}.io`;
  const run = { since: 2, cause: 'switch', watermark: '1234567890', seenAt: Date.now() };
  const record = {
    generation: 2,
    resourceVersion: '1234567880',
    storage: 'v1',
    retired: { v1alpha1: run, v1beta1: run },
  };
  const names = Array.from({ length: 3000 }, (_, index) => name(index));
  const problem = {
    kind: 'unlistable',
    since: new Date().toISOString(),
    message: 'm'.repeat(200),
    advice: 'a'.repeat(300),
  };
  const states = [
    [WATERMARK_FORMAT, Object.fromEntries(names.map((name) => [randomUUID(), { name, ...record }]))],
    [
      AFTERCARE,
      {
        crds: Object.fromEntries(names.map((name) => [name, [randomUUID(), 2, 1]])),
        problems: names.map((crd) => ({ crd, ...problem })),
      },
    ],
  ];
  for (const [format, state] of states) {
    expect(JSON.stringify(state).length).toBeGreaterThan(2 ** 20);
    const document = new StateDocument(client, 'kube-public', format);
    await document.update(() => state, expect.unreachable);
    expect(JSON.stringify(await document.read())).toBe(JSON.stringify(state));
  }
});
