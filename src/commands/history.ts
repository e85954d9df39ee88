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
    pauses: stored.pauses.filter(
      ({ crd, until, resumed }) =>
        isRecent(resumed ?? until) && globs.some((glob) => globsOverlap(glob, crd)),
    ),
  };
}

/** Whether some name matches both. When each has a star, only their ends can conflict. */
function globsOverlap(a: string, b: string): boolean {
  if (!a.includes('*') || !b.includes('*')) return matchesGlob(a, b) || matchesGlob(b, a);
  const head = (glob: string): string => glob.slice(0, glob.indexOf('*'));
  const tail = (glob: string): string => glob.slice(glob.lastIndexOf('*') + 1);
  return (
    (head(a).startsWith(head(b)) || head(b).startsWith(head(a))) &&
    (tail(a).endsWith(tail(b)) || tail(b).endsWith(tail(a)))
  );
}

/** The exceptions that the guard's chart values already hold. */
export async function standingExceptions(
  client: KubeClient,
  namespace?: string,
): Promise<readonly Exception[]> {
  return (await readGuardPolicy(client, await findGuard(client, namespace))).policy.exceptions;
}
