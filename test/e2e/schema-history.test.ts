import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  type ControlPlane,
  eventually,
  installCrd,
  objectOf,
  ok,
  startControlPlane,
  testCrd,
  updateCrd,
} from '../harness/index.ts';
import { overwriteState, type Replicas, startReplicas } from '../harness/replicas.ts';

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

/** Releases differ in a bound, so that no step between them is denied. */
async function install(labels?: Record<string, string>) {
  const spec = (release: number) => objectOf({ size: { type: 'integer', maximum: release } });
  const { metadata, spec: installed } = await installCrd(plane, testCrd({ spec: spec(1), labels }));
  const at = (release: number, annotations?: Record<string, string>) =>
    testCrd({ group: installed.group, spec: spec(release), annotations });
  const warns = async (crd: any, dryRun = false) => {
    const reply = await updateCrd(plane, crd, { dryRun });
    await ok(reply);
    return reply.warnings.some((warning) => warning.includes('helm-downgrade'));
  };
  /** Waits until both replicas know that going to this release is going back. */
  const settle = (release: number) =>
    eventually(async () => (await warns(at(release), true)) && (await warns(at(release), true)));
  return { uid: metadata.uid as string, at, warns, settle };
}

async function storedState(): Promise<string> {
  const { body } = await plane.api('GET', `/api/v1/namespaces/${NAMESPACE}/configmaps/crd-guard-schemas`);
  return body.data?.state ?? '';
}

test('going back warns, and going forward, a re-apply and a metadata edit do not', async () => {
  const { at, warns, settle } = await install();
  expect(await warns(at(2))).toBe(false);
  await settle(1);
  expect(await warns(at(1))).toBe(true);
  expect(await warns(at(1))).toBe(false);
  expect(await warns(at(1, { note: 'edited' }))).toBe(false);
  const renamed = at(1);
  renamed.spec.names.shortNames = ['wd'];
  expect(await warns(renamed)).toBe(false);
  expect(await warns(at(2))).toBe(false);
  expect(await warns(at(3))).toBe(false);

  await replicas.restart();
  await settle(2);
  expect(await warns(at(1))).toBe(true);
  expect(await warns(at(2))).toBe(false);
});

test('a rollback right after the upgrade is seen by the other replica', async () => {
  const seen: boolean[] = [];
  for (let round = 0; round < 20; round++) {
    const { at, warns } = await install();
    await warns(at(2));
    seen.push(await warns(at(1)));
  }
  // The wait for the other replica is bounded, so a stalled machine may lose a few. With no wait, half are lost.
  expect(seen.filter(Boolean).length).toBeGreaterThan(15);
});

test('a CRD with a version label is remembered too, and a dry run is not', async () => {
  const labelled = await install({ 'app.kubernetes.io/version': '1.0.0' });
  expect(await labelled.warns(labelled.at(2))).toBe(false);
  const tried = await install();
  await tried.warns(tried.at(2), true);
  await replicas.restart();
  await labelled.settle(1);
  expect(await storedState()).not.toContain(tried.uid);
});

test('damaged state is replaced', async () => {
  await overwriteState(plane, NAMESPACE, 'crd-guard-schemas', { data: { version: '1', state: '[7]' } });
  await eventually(async () => (await replicas.metric('crd_guard_state_errors_total{state="schemas"}')) >= 2);
  const { uid, at, warns, settle } = await install();
  expect(await warns(at(2))).toBe(false);
  await settle(1);
  expect(await storedState()).toContain(uid);
});

test('3,000 CRDs with full histories fit, and beyond that those that changed longest ago make room', async () => {
  const rows = Array.from({ length: 4000 }, () => ({
    uid: randomUUID(),
    generation: 1000,
    schemas: Array.from({ length: 16 }, () => randomUUID().slice(0, 8)),
  }));
  await overwriteState(plane, NAMESPACE, 'crd-guard-schemas', {
    data: { version: '1', state: JSON.stringify(rows) },
  });
  const { uid, at, warns } = await install();
  await warns(at(2));
  await eventually(async () => expect(await storedState()).toContain(uid));
  const kept = JSON.parse(await storedState()).slice(0, -1);
  expect(kept.length).toBeGreaterThan(3000);
  expect(kept.length).toBeLessThan(rows.length);
  expect(kept).toEqual(rows.slice(-kept.length));
});
