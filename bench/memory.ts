import { setTimeout as sleep } from 'node:timers/promises';
import { startListProxy } from '../test/harness/chart-proxy.ts';
import { type ControlPlane, installCrd, ok, startGuard } from '../test/harness/index.ts';
import { type Pair, sampleSizes } from './inputs.ts';
import { elapsed, ms, residentMiB, table } from './measure.ts';
import { reviewBody } from './reviews.ts';

/** V8 gives memory back after about 100 s of quiet. */
const REST_MS = 120_000;

export async function benchMemory(plane: ControlPlane, pairs: Pair[]) {
  const { older, newer } = sampleSizes(pairs)[0]!;
  await installCrd(plane, newer);
  const guard = await startGuard({ plane });
  const bodies = [reviewBody(newer, newer), reviewBody(older, newer), reviewBody(newer, older)];
  const row = table('Resident memory', 'After', 'MiB');
  await sleep(3000);
  row('start', String(residentMiB(guard.pid)));
  for (let sent = 1; sent <= 40_000; sent++) {
    await ok(guard.request('POST', '/validate', bodies[sent % bodies.length]));
    if (sent % 10_000 === 0) row(`${sent} reviews`, String(residentMiB(guard.pid)));
  }
  await sleep(REST_MS);
  row('two minutes of rest', String(residentMiB(guard.pid)));
  await guard.stop();
}

/** The worst case for memory: as many of the largest reviews as the API server sends at once, and no list answered. */
export async function benchStorm(plane: ControlPlane, pairs: Pair[]) {
  const { older, newer } = pairs.at(-1)!;
  const proxy = await startListProxy(plane, plane.kubeconfig, newer.spec.group);
  proxy.lists.fault = 'stall';
  const guard = await startGuard({ plane: proxy });
  const body = reviewBody(newer, older);
  const row = table('A storm with every list stalled', 'Reviews at once', 'Last reply after', 'Peak MiB');
  const send = () => ok(guard.request('POST', '/validate', body));
  const time = await elapsed(() => Promise.all(Array.from({ length: 200 }, send)));
  if (proxy.lists.mostOpen === 0) throw new Error('this downgrade needs no list, so nothing was stalled');
  row(`200 of ${Math.round(body.length / 1000)} KB`, ms(time), String(residentMiB(guard.pid, 'VmHWM')));
  await guard.stop();
  proxy.close();
}
