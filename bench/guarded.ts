import { setTimeout as sleep } from 'node:timers/promises';
import { installUsedCrd, waitUntilEnforcing } from '../test/harness/chart-traffic.ts';
import { installChart } from '../test/harness/chart.ts';
import type { ControlPlane, Reply } from '../test/harness/index.ts';
import { residentMiB } from './measure.ts';

/** The chart with its two replicas. */
export async function installGuard(plane: ControlPlane, values: object = {}) {
  const release = await installChart(plane, { values });
  plane.onStop(() => release.uninstall());
  const replicas = await Promise.all([release.startReplica(), release.startReplica()]);
  const used = await installUsedCrd(plane);
  const waitUntilUp = () => waitUntilEnforcing(plane, used);
  await waitUntilUp();
  return { waitUntilUp, peakMiB: () => Math.max(...replicas.map(({ pid }) => residentMiB(pid, 'VmHWM'))) };
}

/** Sends a request again for as long as the guard says that its check goes on, and as soon as it says. */
export async function untilDecided(send: () => Promise<Reply>) {
  for (let retries = 0; ; retries++) {
    const { status, body } = await send();
    const message: string = status < 300 ? '' : body.message;
    const seconds = /Retry in about (\d+) s/.exec(message)?.[1];
    if (!seconds) return { message, retries };
    await sleep(Number(seconds) * 1000);
  }
}
