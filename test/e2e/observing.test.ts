import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  installCrd,
  limitedUser,
  objectOf,
  ok,
  startControlPlane,
  startGuard,
  succeed,
  testCrd,
  testReview,
  updateCrd,
} from '../harness/index.ts';
import { eventsOn, metricOf, overwriteState, type Replicas, startReplicas } from '../harness/replicas.ts';

const NAMESPACE = 'guard';
let plane: ControlPlane;
let replicas: Replicas;

beforeAll(async () => {
  plane = await startControlPlane();
  replicas = await startReplicas(plane, NAMESPACE);
});
afterAll(async () => {
  await replicas?.stop();
  await plane?.stop();
});

/** An installed CRD, and an update of it that removes `.spec.color`. */
async function lossyUpdate(oldLabels?: Record<string, string>, labels?: Record<string, string>) {
  const live = await installCrd(plane, testCrd({ labels: oldLabels }));
  const next = testCrd({ group: live.spec.group, spec: objectOf({ size: 'integer' }), labels });
  return { live, next, name: live.metadata.name as string };
}
const entriesOn = async (name: string) => (await replicas.history('--crd', name)).findings;
const reasonsOn = async (name: string) =>
  (await eventsOn(plane, name)).map(({ reason }) => String(reason)).sort();
const findings = (rule: string, outcome: string) =>
  replicas.metric(`crd_guard_findings_total{rule="${rule}",outcome="${outcome}"}`);

/** How many writes of Events and ConfigMaps the API server has served. */
async function writes(): Promise<number> {
  const lines: string[] = (await ok(plane.api('GET', '/metrics'))).split('\n');
  return lines
    .filter((line) =>
      /^apiserver_request_total.*resource="(events|configmaps)".*verb="(POST|PUT)"/.test(line),
    )
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

test('the series that alerts need start at 0', async () => {
  expect(await findings('field-removed', 'denied')).toBe(0);
  expect(await findings('crd-stale', 'warned')).toBe(0);
  expect(await replicas.metric('crd_guard_evidence_failures_total{cause="forbidden"}')).toBe(0);
  expect(await replicas.metric('crd_guard_pause_active')).toBe(0);
  expect(await replicas.metric('process_resident_memory_bytes')).toBeGreaterThan(1e7);
});

test('1,000 retries of a denied downgrade on two replicas leave one Event and one history entry', async () => {
  const { live, next, name } = await lossyUpdate(
    { 'helm.sh/chart': 'w-2.0.0' },
    { 'helm.sh/chart': 'w-1.0.0' },
  );
  await createObject(plane, live, 'cart', { color: 'a-secret-value' });
  const [writesBefore, started] = [await writes(), Date.now()];
  const retry = async () => {
    for (let i = 0; i < 250; i++) expect((await updateCrd(plane, next)).status).toBe(403);
  };
  await Promise.all([retry(), retry(), retry(), retry()]);

  await eventually(async () => {
    expect(await eventsOn(plane, name)).toMatchObject([{ reason: 'Denied', type: 'Warning', count: 1000 }]);
    expect(await entriesOn(name)).toMatchObject([
      {
        rule: 'field-removed',
        path: '.spec.color',
        action: 'deny',
        count: 1000,
        users: ['admin'],
        objects: 1,
      },
    ]);
  });
  // Each replica writes each of the two at most twice a second, and again after a conflict.
  expect((await writes()) - writesBefore).toBeLessThan(((Date.now() - started) / 1000 + 1) * 16);
  for (const guard of replicas.guards) expect(guard.decisions(name).length).toBeGreaterThan(400);
  expect(await findings('field-removed', 'denied')).toBe(1000);
  expect(await replicas.metric('crd_guard_reviews_total{endpoint="/validate",verdict="denied"}')).toBe(1000);

  const [entry] = await entriesOn(name);
  expect(entry.firstSeen < entry.lastSeen).toBe(true);
  const described = (await succeed(plane.kubectl(['describe', 'crd', name]))).stdout;
  expect(described).toMatch(/Denied .*x1000.*field-removed v1 \.spec\.color.*1 of 1 object.*helm-downgrade/);
  expect(described).not.toContain('cart');
  const scraped = await ok(replicas.guards[0]!.request('GET', '/metrics'));
  expect(scraped).not.toMatch(/widgets|admin/);
  const state = await ok(plane.api('GET', `/api/v1/namespaces/${NAMESPACE}/configmaps`));
  expect(described + scraped + JSON.stringify(state)).not.toContain('a-secret-value');
});

test('a dry run leaves nothing, and counts go on across a restart', async () => {
  const [dry, real] = [await lossyUpdate(), await lossyUpdate()];
  for (let i = 0; i < 2; i++) expect((await updateCrd(plane, dry.next, { dryRun: true })).status).toBe(403);
  for (let i = 0; i < 6; i++) await updateCrd(plane, real.next);
  // Stopping writes all that waits, so nothing can arrive after this.
  await replicas.restart();
  expect(await entriesOn(real.name)).toMatchObject([{ count: 6 }]);
  expect([...(await eventsOn(plane, dry.name)), ...(await entriesOn(dry.name))]).toEqual([]);

  await updateCrd(plane, real.next);
  await eventually(async () => {
    expect(await eventsOn(plane, real.name)).toMatchObject([{ count: 7 }]);
    expect(await entriesOn(real.name)).toMatchObject([{ count: 7 }]);
  });
});

test('a used token and a downgrade each get an Event, and the history tells of the token', async () => {
  const { live, next, name } = await lossyUpdate(
    { 'helm.sh/chart': 'w-2.0.0' },
    { 'helm.sh/chart': 'w-1.0.0' },
  );
  await createObject(plane, live, 'cart', { color: 'red' });
  const command = /kubectl (annotate .*)/.exec((await updateCrd(plane, next)).body.message)![1]!;
  await succeed(plane.kubectl(command.split(' ')));
  await ok(updateCrd(plane, next));
  await eventually(async () =>
    expect(await reasonsOn(name)).toEqual(['AllowedByToken', 'Denied', 'Downgrade']),
  );
  expect(await findings('field-removed', 'allowed_by_token')).toBe(1);
  await eventually(async () =>
    expect(await entriesOn(name)).toMatchObject([
      { count: 1, allowed: 1, passages: [{ by: 'token', user: 'admin' }] },
    ]),
  );
});

test('the exceptions from an audit let the same changes through in enforce mode, and no others', async () => {
  const { live, next, name } = await lossyUpdate();
  const doomed = await installCrd(plane, testCrd());
  await createObject(plane, doomed, 'cart');
  expect((await plane.api('DELETE', crdPath(doomed))).status).toBe(403);
  await replicas.restart(['--mode', 'audit']);
  await ok(updateCrd(plane, next));
  await ok(updateCrd(plane, live));
  await eventually(async () => {
    expect(await reasonsOn(name)).toContain('WouldDeny');
    expect(await entriesOn(name)).toMatchObject([{ action: 'warn', wouldDeny: 1, denied: 0, objects: 0 }]);
  });
  expect(await findings('field-removed', 'would_deny')).toBe(1);
  expect((await replicas.cli('history')).stdout).toMatch(
    /\.spec\.color.*would have been denied 1 time for admin/,
  );
  expect((await replicas.cli('history', '-o', 'markdown')).stdout).toContain('| field-removed | `v1` |');
  expect((await replicas.history('--since', '0.001s')).findings).toEqual([]);

  const policy = join(plane.dir, 'policy.yaml');
  writeFileSync(policy, (await succeed(replicas.cli('history', '--exceptions'))).stdout);
  await replicas.restart(['--policy', policy]);
  const other = testCrd({ group: live.spec.group, spec: objectOf({ color: 'string' }) });
  expect((await updateCrd(plane, other)).status).toBe(403);
  await ok(updateCrd(plane, next));
  expect((await plane.api('DELETE', crdPath(doomed))).status).toBe(403);
  // The next test must not race the writing of these denials.
  await replicas.restart();
});

describe('state that cannot be used', () => {
  const errors = (state: string) =>
    Promise.all(
      replicas.guards.map((guard) => metricOf(guard, `crd_guard_state_errors_total{state="${state}"}`)),
    );

  test('a damaged history is reported and started afresh', async () => {
    const { next, name } = await lossyUpdate();
    await overwriteState(plane, NAMESPACE, 'crd-guard-history', {
      data: { version: '1', state: '{"entries":7' },
    });
    expect(await replicas.cli('history')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('damaged'),
    });
    expect((await updateCrd(plane, next)).status).toBe(403);
    await eventually(async () => expect(await entriesOn(name)).toHaveLength(1));
    expect(await errors('history')).toContain(1);
  });

  test('what was denied while the history was unwritable is written once it can be', async () => {
    const { next, name } = await lossyUpdate();
    const path = `/api/v1/namespaces/${NAMESPACE}/configmaps/crd-guard-history`;
    await ok(plane.api('PATCH', path, { immutable: true }));
    for (let i = 0; i < 4; i++) expect((await updateCrd(plane, next)).status).toBe(403);
    await eventually(() => replicas.guards.every((guard) => /is immutable/.test(guard.output.stdout)));
    await ok(plane.api('DELETE', path));
    await eventually(async () => expect(await entriesOn(name)).toMatchObject([{ count: 4 }]));
  });

  test('a guard with no rights still denies, and logs and counts each cause', async () => {
    const { live, next } = await lossyUpdate();
    const guard = await startGuard({ plane: await limitedUser(plane) });
    expect((await guard.review(testReview(live, next))).allowed).toBe(false);
    for (const state of ['events', 'history', 'pause', 'schemas']) {
      await eventually(async () => {
        expect(await metricOf(guard, `crd_guard_state_errors_total{state="${state}"}`)).toBeGreaterThan(0);
        expect(guard.logs().find((line) => line.state === state).error).toContain('forbidden');
      });
    }
    expect(await metricOf(guard, 'crd_guard_evidence_failures_total{cause="forbidden"}')).toBe(1);
    expect((await guard.stop()).code).toBe(0);
  });
});
