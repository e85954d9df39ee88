import { afterAll, beforeAll, expect, test } from 'vitest';
import { installChart } from '../harness/chart.ts';
import { waitUntilEnforcing } from '../harness/chart-traffic.ts';
import { crdPath, installCrd, limitedUser, objectOf, startControlPlane, testCrd } from '../harness/index.ts';

const SEATS = 60;

let plane, release;

beforeAll(async () => {
  // A tenth of the usual capacity, so that a small burst fills it.
  const apiServerArgs = [`--max-requests-inflight=${SEATS - 20}`, '--max-mutating-requests-inflight=20'];
  plane = await startControlPlane({ apiServerArgs });
  release = await installChart(plane);
  await release.startReplica();
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

test("a controller's burst of updates does not starve the lists that they wait for", async () => {
  // Not the administrator, whom the API server never queues.
  const { token } = await limitedUser(plane, [
    { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['patch'] },
  ]);
  const crd = await installCrd(plane, testCrd());
  await waitUntilEnforcing(plane, crd);
  // This passes only when the guard has seen that the CRD has no objects.
  const { versions } = testCrd({ spec: objectOf({ size: 'string', color: 'string' }) }).spec;
  const update = () => plane.api('PATCH', `${crdPath(crd)}?dryRun=All`, { spec: { versions } }, { token });
  const replies = await Promise.all(Array.from({ length: 2 * SEATS }, update));
  expect(replies.filter(({ status }) => status !== 200).map(({ body }) => body.message ?? body)).toEqual([]);
});
