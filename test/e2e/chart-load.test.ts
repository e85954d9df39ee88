import { afterAll, beforeAll, expect, test } from 'vitest';
import { installChart, READER_ROLE } from '../harness/chart.ts';
import { startListProxy } from '../harness/chart-proxy.ts';
import {
  harmfulRelease,
  installUsedCrd,
  sendReviews,
  tryUpdate,
  waitUntilEnforcing,
} from '../harness/chart-traffic.ts';
import {
  crdPath,
  CRDS,
  eventually,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  startControlPlane,
  testCrd,
  uniqueGroup,
  waitUntilServed,
} from '../harness/index.ts';

let plane, release, replicas, used;

/** Runs `job` on every item, `width` at a time. */
async function inParallel(items, width, job) {
  const queue = items.values();
  const lane = async () => {
    for (const item of queue) await job(item);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane);
  replicas = await Promise.all([release.startReplica(), release.startReplica()]);
  used = await installUsedCrd(plane);
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

test('after kill -9 of a replica the other answers, and a new one joins', async () => {
  await replicas[0].kill();
  await waitUntilEnforcing(plane, used);
  const traffic = sendReviews(plane, used);
  const joined = await release.startReplica();
  await replicas[1].terminate();
  await eventually(() => joined.decisions(used.metadata.name).length > 0);
  expect(await traffic.stop()).toEqual([]);
  replicas = [joined, await release.startReplica()];
});

test('after a restart of the API server it stays ready, and follows new CRDs', async () => {
  await plane.restartApiServer();
  for (const replica of replicas) expect((await replica.request('/readyz')).status).toBe(200);
  await waitUntilEnforcing(plane, used);
  await installUsedCrd(plane);
});

test('a slow or failing list approves no loss, and a storm of retries holds up no safe change', async () => {
  await release.killAll();
  const proxy = await startListProxy(plane, release.account.kubeconfig, used.spec.group);
  const replica = await release.startReplica(['--kubeconfig', proxy.kubeconfig]);
  await waitUntilEnforcing(plane, used);
  // The guard's own denial, and not the API server's time-out.
  const blindDenial = /denied the request.*could not look/s;
  const remove = () => plane.api('DELETE', `${crdPath(used)}?dryRun=All`);

  proxy.lists.fault = 'fail';
  expect((await tryUpdate(plane, used, harmfulRelease(used))).body.message).toMatch(blindDenial);
  expect((await remove()).body.message).toMatch(blindDenial);

  proxy.lists.fault = 'stall';
  const storm = Array.from({ length: 60 }, (_, index) =>
    index % 2 ? remove() : tryUpdate(plane, used, harmfulRelease(used)),
  );
  await eventually(() => proxy.lists.open > 0);
  const spec = objectOf({ size: 'integer', color: 'string', more: 'string' });
  await ok(tryUpdate(plane, used, testCrd({ group: used.spec.group, spec })));
  const { mostOpen } = proxy.lists;
  for (const { body } of await Promise.all(storm))
    expect(body.message).toMatch(/denied the request.*Retry in about/s);
  // By the guard's own log, since a busy API server may itself hold the safe change back.
  const safe = replica.decisions(used.metadata.name).find(({ verdict }) => verdict === 'allowed');
  expect(safe.durationMs).toBeLessThan(3000);
  expect(mostOpen).toBeLessThanOrEqual(2);

  await release.killAll();
  proxy.close();
  await Promise.all([release.startReplica(), release.startReplica()]);
});

test('a burst of 500 CRD updates has no time-out and no false denial', async () => {
  const groups = Array.from({ length: 25 }, uniqueGroup);
  const crds = Array.from({ length: 500 }, (_, index) =>
    testCrd({ group: groups[index % 25], kind: `Kind${index}` }),
  );
  await inParallel(crds, 10, (crd) => ok(plane.api('POST', CRDS, crd)));
  await eventually(() => waitUntilServed(plane, crds.at(-1)), { timeoutMs: 120_000 });
  await eventually(async () => {
    expect((await ok(plane.api('GET', READER_ROLE))).rules[0].apiGroups).toEqual(
      expect.arrayContaining(groups),
    );
  });

  // Every fifth changes a type, which passes only when the guard has seen that the CRD has no objects.
  // The API server builds a CRD's storage at its first list, one CRD at a time. In a cluster the garbage
  // collector has made that list long before.
  for (const crd of crds.filter((_, index) => index % 5 === 0)) {
    await eventually(() => ok(plane.api('GET', `${objectPath(crd)}?limit=1`)));
  }
  // A provider has a service account, whose requests the API server queues, unlike the administrator's.
  const { token } = await limitedUser(plane, [
    { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['patch'] },
  ]);
  const failures = [];
  await inParallel([...crds.entries()], 50, async ([index, crd]) => {
    const size = index % 5 ? 'integer' : 'string';
    const { versions } = testCrd({ spec: objectOf({ size, color: 'string', more: 'string' }) }).spec;
    const { status, body } = await plane.api('PATCH', crdPath(crd), { spec: { versions } }, { token });
    if (status !== 200) failures.push(body.message);
  });
  expect(failures).toEqual([]);
});
