import { followObject } from '../kube/follow.ts';
import { corePath } from '../kube/paths.ts';
import { Reconciler } from '../kube/reconciler.ts';
import { backoff } from '../util/retry.ts';
import type { Cluster } from './cluster.ts';

/** Makes up for a watch that does not work. */
const REREAD_MS = 60_000;
const FIRST_RETRY_MS = 1000;

/** Runs `read` now and whenever the ConfigMap changes. Resolves once the first read has succeeded or failed. */
export function followState(
  cluster: Cluster,
  name: string,
  read: (signal: AbortSignal) => Promise<void>,
  onError: (error: unknown) => void,
): Promise<void> {
  let failures = 0;
  const reader: Reconciler = new Reconciler(cluster, `read ${name}`, async (signal) => {
    try {
      await read(signal);
      failures = 0;
    } catch (error) {
      if (cluster.stopping.aborted) return;
      onError(error);
      // A passing fault is soon made up for, and a lasting one is not logged every second.
      const retryMs = backoff(++failures, FIRST_RETRY_MS, REREAD_MS);
      if (retryMs < REREAD_MS) setTimeout(() => reader.wake(), retryMs).unref();
    }
  });
  void followObject(cluster, corePath(cluster.namespace, 'configmaps'), name, () => reader.wake());
  return reader.start(REREAD_MS);
}
