import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  type ControlPlane,
  createObject,
  eventually,
  type Guard,
  installCrd,
  registerWebhook,
  runCli,
  startControlPlane,
  startGuard,
  succeed,
  uniqueName,
} from '../harness/index.ts';
import { eventsOn, metricOf } from '../harness/replicas.ts';
import { crdReleases, writeChart } from '../helm/charts.ts';

let plane: ControlPlane;
let guard: Guard;

beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard, { helm: true });
});
afterAll(() => Promise.all([guard?.stop(), plane?.stop()]));

const upgrade = (name: string, version: string, files: Record<string, object>) =>
  plane.helm(3, ['upgrade', '--install', name, writeChart(plane.dir, { name, version, files })]);
const reasonsOn = async (crd: any) => (await eventsOn(plane, crd.metadata.name)).map(({ reason }) => reason);

test('a rollback that is denied for several CRDs names a pause, which lets the release through', async () => {
  const name = uniqueName('shop');
  const crds = ['Widget', 'Gadget'].map((kind) => crdReleases(kind, 'rollback.example.com'));
  await succeed(upgrade(name, '2.0.0', { 'templates/crds.yaml': crds.map(({ newer }) => newer) }));
  await Promise.all(
    crds.map(({ newer }) => eventually(() => createObject(plane, newer, 'cart', { color: 'red' }))),
  );
  const goBack = () => upgrade(name, '1.0.0', { 'templates/crds.yaml': crds.map(({ older }) => older) });

  const { code, stderr } = await goBack();
  expect(code).toBe(1);
  for (const { newer } of crds)
    await eventually(async () => expect(await reasonsOn(newer)).toEqual(['Denied']));
  const words = /crd-guard (pause .* TEXT)/.exec(stderr)![1]!.replaceAll("'", '').split(' ');
  await succeed(runCli([...words, '--kubeconfig', plane.kubeconfig]));
  await succeed(goBack());
  await eventually(async () => {
    const reasons = await Promise.all(crds.map(({ newer }) => reasonsOn(newer)));
    for (const own of reasons) expect(own).toContain('WouldDeny');
    // The chart's own version is reported once, on one of its CRDs.
    expect(reasons.flat()).toContain('Downgrade');
  });
  // Once for each CRD, though the gate saw them too.
  expect(await metricOf(guard, 'crd_guard_findings_total{rule="field-removed",outcome="would_deny"}')).toBe(
    2,
  );
});

test('a pause does not let a release drop a CRD that has objects', async () => {
  const name = uniqueName('shop');
  const { newer } = crdReleases();
  await succeed(upgrade(name, '1.0.0', { 'templates/crds.yaml': newer }));
  await eventually(() => createObject(plane, newer, 'cart'));
  await succeed(runCli(['pause', '--for', '1h', '--reason', 'x', '--kubeconfig', plane.kubeconfig]));
  expect(await upgrade(name, '2.0.0', {})).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('crd-deleted'),
  });
});

test('a stale crds/ gets an Event and is counted', async () => {
  const name = uniqueName('shop');
  const { older, newer } = crdReleases();
  await installCrd(plane, older);
  await succeed(upgrade(name, '1.0.0', { 'crds/widgets.yaml': older }));
  await succeed(upgrade(name, '2.0.0', { 'crds/widgets.yaml': newer }));
  await eventually(async () => expect(await reasonsOn(older)).toEqual(['StaleCrd']));
  expect(await metricOf(guard, 'crd_guard_findings_total{rule="crd-stale",outcome="warned"}')).toBe(1);
});
