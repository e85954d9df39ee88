import { followObject } from '../kube/follow.ts';
import { corePath } from '../kube/paths.ts';
import { Reconciler } from '../kube/reconciler.ts';
import type { Cluster, GuardContext } from './feature.ts';

/** Makes up for a read that failed, or a watch that does not work. */
const REREAD_MS = 60_000;

/** Runs `read` now and whenever the ConfigMap changes. Resolves once the first read has succeeded or failed. */
export function followState(
  { client, namespace }: Cluster,
  { log }: GuardContext,
  name: string,
  read: (signal: AbortSignal) => Promise<void>,
  onError: (error: unknown) => void,
): Promise<void> {
  const reader = new Reconciler(log, `read ${name}`, (signal) => read(signal).catch(onError));
  void followObject(client, log, corePath(namespace, 'configmaps'), name, () => reader.wake());
  return reader.start(REREAD_MS);
}
