import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { Installation } from '../../src/features/certificates/installation.ts';
import { findCluster } from '../../src/kube/find-cluster.ts';
import { CRDS_PATH } from '../../src/kube/paths.ts';
import { DEFAULT_POLICY } from '../../src/policy/policy.ts';
import { createGuard } from '../../src/server/guard.ts';
import {
  type ControlPlane,
  eventually,
  installCrd,
  objectOf,
  ok,
  startControlPlane,
  testCrd,
  testReview,
} from '../harness/index.ts';

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane?.stop());

test('a guard has one watch on CRDs, and sends no request once it has stopped', async () => {
  await ok(plane.api('POST', '/api/v1/namespaces/default/secrets', { metadata: { name: 'identity' } }));
  const client: any = findCluster({ kubeconfig: plane.kubeconfig }, {});
  const transport = vi.spyOn(client, 'transport');
  const log = pino({ enabled: false });
  // The role and the webhook configuration do not exist, so their loops try again every second.
  const guard = createGuard({ policy: DEFAULT_POLICY, log, client }, {
    mode: 'enforce',
    readerRole: 'missing',
  } as any);
  const lifetimes = { leafMs: 60_000, authorityMs: 60_000 };
  const names = { namespace: 'default', webhook: 'missing', secret: 'identity', tlsSecret: undefined };
  await new Installation({
    client,
    log,
    stopping: guard.stopping,
    ...names,
    lifetimes,
    onCertificate() {},
  }).start();
  const watches = () =>
    transport.mock.calls.map(([call]: any) => call).filter(({ target }) => target.includes('watch=true'));
  const crdWatches = () => watches().filter(({ target }) => target.startsWith(CRDS_PATH));
  await eventually(() => crdWatches().length > 0);

  await guard.stop();
  const sent = transport.mock.calls.length;
  await sleep(2500);
  expect(transport.mock.calls.slice(sent)).toEqual([]);
  expect(crdWatches()).toHaveLength(1);
  expect(watches().filter(({ signal }) => !signal.aborted)).toEqual([]);
});

test('retries of a harmless change that is never stored share their watch for racing writes', async () => {
  const live = await installCrd(plane, testCrd());
  const client: any = findCluster({ kubeconfig: plane.kubeconfig }, {});
  const transport = vi.spyOn(client, 'transport');
  const policy = { ...DEFAULT_POLICY, rules: { 'field-removed': 'deny-if-used' } } as const;
  const guard = createGuard({ policy, log: pino({ enabled: false }), client }, { mode: 'enforce' } as any);
  const { spec } = testCrd({ group: live.spec.group, spec: objectOf({ size: 'integer' }) });
  for (let retry = 0; retry < 60; retry++) {
    const { response } = await guard.handlers.get('/validate')!(testReview(live, { ...live, spec }), 30_000);
    expect(response.allowed).toBe(true);
  }
  const watches = transport.mock.calls.filter(([{ target }]: any) => /widgets\?.*watch=true/.test(target));
  await guard.stop();
  expect(watches.length).toBeGreaterThan(0);
  expect(watches.length).toBeLessThan(30);
});
