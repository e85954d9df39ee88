import { explainingRights, findGuard, noGuardIn } from '../cluster/find-guard.ts';
import { StateDocument } from '../cluster/state.ts';
import { HISTORY } from '../features/history/format.ts';
import { endPauses, type PauseRequest, startPauses, withdrawPauses } from '../features/pause/change.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, ifAllowed } from '../kube/errors.ts';
import { listPages } from '../kube/list.ts';
import { CRDS_PATH } from '../kube/paths.ts';
import { type Pause, pauseKey } from '../policy/pause.ts';
import { matchesGlob } from '../util/glob.ts';
import type { Progress } from '../util/progress.ts';
import { waitUntil } from '../util/retry.ts';

export interface ResumeOptions {
  namespace?: string;
  /** Globs of CRD names. */
  crd?: string[];
  progress: Progress;
}

const ANSWER_LIMIT_MS = 10_000;

const rightsIn = (namespace: string): string => `get and patch ConfigMaps in namespace ${namespace}`;

export async function pause(
  client: KubeClient,
  options: PauseRequest & ResumeOptions,
): Promise<{ namespace: string; pauses: Pause[] }> {
  const { progress } = options;
  const { namespace, by } = await findGuard(client, options.namespace);
  for (const glob of (await ifAllowed(unmatched(client, options.crd))) ?? [])
    progress.note(`No CRD matches ${glob}.`);

  return explainingRights(rightsIn(namespace), async () => {
    const { pauses, hadState } = await startPauses(client, namespace, options, progress);
    if (!hadState && by === 'request') progress.note(noGuardIn(namespace));
    if (by === 'state' && !(await isNoticed(client, namespace, pauses, progress))) {
      await withdrawPauses(client, namespace, pauses);
      throw new Error(
        `namespace ${namespace} has a guard's state, but no guard there took note of the pause, so it was withdrawn.\nTo write it regardless, pass --namespace ${namespace}.`,
      );
    }
    return { namespace, pauses };
  });
}

export async function resume(
  client: KubeClient,
  options: ResumeOptions,
): Promise<{ namespace: string; pauses: { pause: Pause; hasEnded: boolean }[] }> {
  const { crd: globs = ['*'], progress } = options;
  const { namespace } = await findGuard(client, options.namespace);
  const pauses = await explainingRights(rightsIn(namespace), () =>
    endPauses(client, namespace, globs, progress),
  );
  return { namespace, pauses };
}

async function unmatched(client: KubeClient, globs: string[] = []): Promise<string[]> {
  if (globs.length === 0) return [];
  let left = globs;
  for await (const { items } of listPages(client, CRDS_PATH, { metadataOnly: true })) {
    left = left.filter((glob) => !items.some(({ metadata }) => matchesGlob(glob, metadata.name)));
    if (left.length === 0) break;
  }
  return left;
}

/** A running guard puts each pause in its history, which tells it from state that a removed one left behind. */
function isNoticed(
  client: KubeClient,
  namespace: string,
  pauses: Pause[],
  progress: Progress,
): Promise<boolean> {
  const keys = pauses.map(pauseKey);
  const document = new StateDocument(client, namespace, HISTORY);
  const isOnRecord = async (): Promise<boolean> => {
    try {
      return (await document.read()).pauses.some((other) => keys.includes(pauseKey(other)));
    } catch (error) {
      if (!hasStatus(error, 403)) return false;
      // The right to pause does not include the right to read the history.
      progress.note('You may not read the history, which would show that a guard runs.');
      return true;
    }
  };
  return waitUntil(isOnRecord, { everyMs: 50, forMs: ANSWER_LIMIT_MS });
}
