import { afterAll, beforeAll, expect, test } from 'vitest';
import { installChart, type Release } from '../harness/chart.ts';
import {
  type ControlPlane,
  createObject,
  eventually,
  installCrd,
  objectOf,
  objectPath,
  ok,
  runCli,
  startControlPlane,
  succeed,
  testCrd,
  updateCrd,
} from '../harness/index.ts';
import { eventsOn } from '../harness/replicas.ts';

let plane: ControlPlane;
let release: Release;

beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane, { namespace: 'platform' });
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

test("with the chart's rights all is recorded, and a pause outlasts an upgrade of the chart", async () => {
  const replicas = await Promise.all([release.startReplica(), release.startReplica()]);
  const cli = (...words: string[]) => succeed(runCli([...words, '--kubeconfig', plane.kubeconfig]));
  const old = await installCrd(plane, testCrd({ spec: objectOf({ size: 'integer' }) }));
  await createObject(plane, old, 'cart');
  await eventually(() => ok(updateCrd(plane, testCrd({ group: old.spec.group }))));
  const paint = () => ok(plane.api('PATCH', objectPath(old, 'cart'), { spec: { color: 'red' } }));
  await eventually(async () => (await paint()).spec.color === 'red');
  await eventually(async () => (await updateCrd(plane, old, { dryRun: true })).status === 403);
  for (let i = 0; i < 2; i++) expect((await updateCrd(plane, old)).status).toBe(403);

  expect((await cli('pause', '--for', '1h', '--reason', 'rollback')).stdout).toContain('namespace platform');
  await release.upgrade();
  await ok(updateCrd(plane, old));

  await eventually(async () => {
    const { findings, pauses } = JSON.parse((await cli('history', '-o', 'json')).stdout);
    expect(findings).toMatchObject([{ path: '.spec.color', denied: 2, wouldDeny: 1 }]);
    expect(pauses).toMatchObject([{ reason: 'rollback' }]);
    const reasons = (await eventsOn(plane, old.metadata.name)).map(({ reason }) => reason);
    expect(reasons).toEqual(expect.arrayContaining(['Denied', 'Downgrade', 'WouldDeny']));
  });
  for (const { output } of replicas) expect(output.stdout).not.toMatch(/stored state|cannot watch/);
});
