import { explainingRights, findGuard, hasGuardState, noGuardIn } from '../cluster/find-guard.ts';
import { StateDocument } from '../cluster/state.ts';
import { HISTORY } from '../features/history/format.ts';
import type { History } from '../features/history/types.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Exception } from '../policy/policy.ts';
import { readGuardPolicy } from '../sources/guard-policy.ts';
import { matchesGlob } from '../util/glob.ts';
import type { Progress } from '../util/progress.ts';

export interface HistoryOptions {
  namespace?: string;
  /** Globs of CRD names. */
  crd?: string[];
  /** Milliseconds. */
  since?: number;
  progress: Progress;
}

export async function history(client: KubeClient, options: HistoryOptions): Promise<History> {
  const { crd: globs = ['*'], since = Infinity, progress } = options;
  const { namespace } = await findGuard(client, options.namespace);
  const stored = await explainingRights(`get ConfigMaps in namespace ${namespace}`, async () => {
    const found = await new StateDocument(client, namespace, HISTORY).read();
    // An empty history must not read as "enforce would block nothing" when the namespace is mistyped.
    const isEmpty = found.entries.length + found.pauses.length === 0;
    if (isEmpty && !(await hasGuardState(client, namespace))) progress.note(noGuardIn(namespace));
    return found;
  });

  const isRecent = (time: string): boolean => Date.parse(time) >= Date.now() - since;
  const entries = stored.entries.filter(
    ({ crd, lastSeen }) => isRecent(lastSeen) && globs.some((glob) => matchesGlob(glob, crd)),
  );
  return {
    ...stored,
    entries,
    pauses: stored.pauses.filter(({ until, resumed }) => isRecent(resumed ?? until)),
  };
}

/** The exceptions that the guard's chart values already hold. */
export async function standingExceptions(
  client: KubeClient,
  namespace?: string,
): Promise<readonly Exception[]> {
  return (await readGuardPolicy(client, await findGuard(client, namespace))).policy.exceptions;
}
