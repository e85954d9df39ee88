import { afterAll, beforeAll, expect, test } from 'vitest';
import { installChart } from '../harness/chart.ts';
import { installUsedCrd, tryUpdate } from '../harness/chart-traffic.ts';
import { CRDS, objectOf, ok, startControlPlane, testCrd } from '../harness/index.ts';

let plane, release;

beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane);
  await release.startReplica();
  await installUsedCrd(plane);
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

/** The new type passes only when the guard has seen that the CRD has no objects. */
async function createAndChange() {
  const crd = testCrd();
  await ok(plane.api('POST', CRDS, crd));
  const spec = objectOf({ size: 'string', color: 'string' });
  return (await tryUpdate(plane, crd, testCrd({ group: crd.spec.group, spec }))).body.message;
}

test('the first CRD of a group can be changed as soon as it is made', async () => {
  for (let round = 0; round < 10; round++) expect(await createAndChange()).toBeUndefined();
});
