import { followObject } from '../kube/follow.ts';
import { corePath } from '../kube/paths.ts';
import { Reconciler } from '../kube/reconciler.ts';
import type { Cluster, GuardContext } from '../admission/feature.ts';

/** Makes up for a watch that does not work. */
const REREAD_MS = 60_000;
const FIRST_RETRY_MS = 1000;

/** Runs `read` now and whenever the ConfigMap changes. Resolves once the first read has succeeded or failed. */
export function followState(
  { client, namespace }: Cluster,
  { log }: GuardContext,
  name: string,
  read: (signal: AbortSignal) => Promise<void>,
  onError: (error: unknown) => void,
): Promise<void> {
  let retryMs = FIRST_RETRY_MS;
  const reader: Reconciler = new Reconciler(log, `read ${name}`, async (signal) => {
    try {
      await read(signal);
      retryMs = FIRST_RETRY_MS;
    } catch (error) {
      onError(error);
      // A passing fault is soon made up for, and a lasting one is not logged every second.
      if (retryMs < REREAD_MS) setTimeout(() => reader.wake(), retryMs).unref();
      retryMs *= 2;
    }
  });
  void followObject(client, log, corePath(namespace, 'configmaps'), name, () => reader.wake());
  return reader.start(REREAD_MS);
}
