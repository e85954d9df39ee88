// Starting and ending pauses, with the user's own credentials.
import { randomBytes } from 'node:crypto';
import { noGuardIn } from '../../cluster/find-guard.ts';
import type { KubeClient } from '../../kube/client.ts';
import { reviewSelf } from '../../kube/self-review.ts';
import { type Pause, pauseKey } from '../../policy/pause.ts';
import { matchesGlob } from '../../util/glob.ts';
import type { Progress } from '../../util/progress.ts';
import { clip } from '../../util/text.ts';
import { isInForce } from './effect.ts';
import { MAX_PAUSE_TEXT, MAX_PAUSES, PauseStore, type StoredPauses } from './store.ts';

export interface PauseRequest {
  /** Globs of CRD names. */
  crd?: string[];
  /** Milliseconds. */
  for: number;
  reason?: string;
  allowDeletion?: boolean;
}

const NO_PAUSES: StoredPauses = { pauses: new Map(), damage: undefined, keys: [] };
/** The cluster's clock comes in whole seconds, so ours is used unless it is clearly wrong. */
const TOLERATED_SKEW_MS = 10_000;

/** Writes a pause for each glob, in place of any earlier one for it. `hadState` says whether a guard was there. */
export async function startPauses(
  client: KubeClient,
  namespace: string,
  request: PauseRequest,
  progress: Progress,
): Promise<{ pauses: Pause[]; hadState: boolean }> {
  const { crd: globs = ['*'], allowDeletion = false } = request;
  const { user, now } = await whoAndWhen(client);
  const until = new Date(now + request.for).toISOString();
  const reason = clip(request.reason ?? '', MAX_PAUSE_TEXT);
  const pauses = globs.map((crd): Pause => ({ crd, until, reason, user, allowDeletion }));
  const keep = (other: Pause): boolean => isInForce(other, now) && !globs.includes(other.crd);

  const store = new PauseStore(client, namespace);
  const stored = await store.read();
  if (!stored) await store.create();
  if ([...(stored?.pauses.values() ?? [])].filter(keep).length + pauses.length > MAX_PAUSES)
    throw new Error(`at most ${MAX_PAUSES} pauses can be in force. Use a wider glob, or resume first.`);
  const added = new Map(pauses.map((pause) => [`${randomBytes(4).toString('hex')}.`, pause]));
  await store.change(stored ?? NO_PAUSES, keep, added);
  if (stored?.damage) progress.note(`Removed damaged content: ${stored.damage.message}`);
  return { pauses, hadState: stored !== undefined };
}

/** Ends the pauses whose own glob matches one of `globs`. Gives all that were in force. */
export async function endPauses(
  client: KubeClient,
  namespace: string,
  globs: string[],
  progress: Progress,
): Promise<{ pause: Pause; hasEnded: boolean }[]> {
  const { now } = await whoAndWhen(client);
  const keep = (pause: Pause): boolean =>
    isInForce(pause, now) && !globs.some((glob) => matchesGlob(glob, pause.crd));
  const store = new PauseStore(client, namespace);
  const stored = await store.read();
  if (stored) await store.change(stored, keep, new Map());
  else progress.note(noGuardIn(namespace));
  return [...(stored?.pauses.values() ?? [])]
    .filter((pause) => isInForce(pause, now))
    .map((pause) => ({ pause, hasEnded: !keep(pause) }));
}

export async function withdrawPauses(client: KubeClient, namespace: string, pauses: Pause[]): Promise<void> {
  const store = new PauseStore(client, namespace);
  const keys = pauses.map(pauseKey);
  await store.change(
    (await store.read()) ?? NO_PAUSES,
    (other) => !keys.includes(pauseKey(other)),
    new Map(),
  );
}

/** The guard ends a pause by the cluster's clock, which a laptop's may be far from. */
async function whoAndWhen(client: KubeClient): Promise<{ user?: string; now: number }> {
  const { user, time = Date.now() } = await reviewSelf(client);
  return { user: user?.username, now: Math.abs(time - Date.now()) > TOLERATED_SKEW_MS ? time : Date.now() };
}
