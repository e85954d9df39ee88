import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { findGuard, ifAllowed } from '../cluster/find-guard.ts';
import { HISTORY } from '../features/history/format.ts';
import { listPages } from '../kube/list.ts';
import { CRDS_PATH } from '../kube/paths.ts';
import { MAX_PAUSE_TEXT, MAX_PAUSES, PauseStore, type StoredPauses } from '../features/pause/store.ts';
import { reviewSelf } from '../kube/self-review.ts';
import { StateDocument } from '../cluster/state.ts';
import { matchesGlob } from '../util/glob.ts';
import { isInForce, type Pause, pauseKey } from '../policy/pause.ts';
import { describePause } from '../report/pause.ts';
import { clip } from '../util/text.ts';
import { connect } from '../cli/cluster.ts';
import type { GuardOptions } from '../cli/guard-options.ts';
import type { PauseOptions } from '../cli/pause.ts';
import { Progress } from '../cli/progress.ts';
import { explainingRights, noGuardIn } from './guard-state.ts';

const NO_PAUSES: StoredPauses = { pauses: new Map(), damage: undefined, keys: [] };
/** The cluster's clock comes in whole seconds, so ours is used unless it is clearly wrong. */
const TOLERATED_SKEW_MS = 10_000;
const ANSWER_LIMIT_MS = 10_000;

const rightsIn = (namespace: string): string => `get and patch ConfigMaps in namespace ${namespace}`;
const print = (line: string): boolean => process.stdout.write(`${line}\n`);
const note = (line: string): void => new Progress().note(line);

export async function runPause(options: PauseOptions): Promise<void> {
  const { crd: globs = ['*'], allowDeletion = false } = options;
  const client = connect(options);
  const { namespace, by } = await findGuard(client, options.namespace);
  const store = new PauseStore(client, namespace);
  for (const glob of (await ifAllowed(unmatched(client, options.crd))) ?? []) note(`No CRD matches ${glob}.`);

  const { user, now } = await whoAndWhen(client);
  const until = new Date(now + options.for).toISOString();
  const reason = clip(options.reason ?? '', MAX_PAUSE_TEXT);
  const pauses = globs.map((crd): Pause => ({ crd, until, reason, user, allowDeletion }));
  const keep = (other: Pause): boolean => isInForce(other, now) && !globs.includes(other.crd);

  await explainingRights(rightsIn(namespace), async () => {
    const stored = await store.read();
    if (!stored) await store.create();
    if (!stored && by === 'request') note(noGuardIn(namespace));
    if ([...(stored?.pauses.values() ?? [])].filter(keep).length + pauses.length > MAX_PAUSES)
      throw new Error(`at most ${MAX_PAUSES} pauses can be in force. Use a wider glob, or resume first.`);
    const added = new Map(pauses.map((pause) => [`${randomBytes(4).toString('hex')}.`, pause]));
    await store.change(stored ?? NO_PAUSES, keep, added);
    if (stored?.damage) note(`Removed damaged content: ${stored.damage.message}`);
    if (by === 'state') await withdrawUnlessSeen(client, store, pauses);
  });
  for (const pause of pauses) print(`Paused in namespace ${namespace}: ${describePause(pause)}`);
  if (!allowDeletion) print('Deleting a CRD that has objects is still denied.');
  print('`crd-guard resume` ends it sooner.');
}

export async function runResume(options: GuardOptions): Promise<void> {
  const { crd: globs = ['*'] } = options;
  const client = connect(options);
  const { namespace } = await findGuard(client, options.namespace);
  const store = new PauseStore(client, namespace);
  const { now } = await whoAndWhen(client);
  const keep = (pause: Pause): boolean =>
    isInForce(pause, now) && !globs.some((glob) => matchesGlob(glob, pause.crd));

  const stored = await explainingRights(rightsIn(namespace), async () => {
    const found = await store.read();
    if (found) await store.change(found, keep, new Map());
    else note(noGuardIn(namespace));
    return found ?? NO_PAUSES;
  });
  const inForce = [...stored.pauses.values()].filter((pause) => isInForce(pause, now));
  for (const pause of inForce) print(`${keep(pause) ? 'Still paused' : 'Ended'}: ${describePause(pause)}`);
  if (!inForce.some(keep)) print(`No pause is in force in namespace ${namespace}.`);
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

/** The guard ends a pause by the cluster's clock, which a laptop's may be far from. */
async function whoAndWhen(client: KubeClient): Promise<{ user?: string; now: number }> {
  const { user, time = Date.now() } = await reviewSelf(client);
  return { user: user?.username, now: Math.abs(time - Date.now()) > TOLERATED_SKEW_MS ? time : Date.now() };
}

/** A running guard puts each pause in its history, which tells it from state that a removed one left behind. */
async function withdrawUnlessSeen(client: KubeClient, store: PauseStore, pauses: Pause[]): Promise<void> {
  const isOurs = (other: Pause): boolean => pauses.some((pause) => pauseKey(pause) === pauseKey(other));
  const document = new StateDocument(client, store.namespace, HISTORY);
  for (const end = performance.now() + ANSWER_LIMIT_MS; performance.now() < end; await sleep(50)) {
    try {
      if ((await document.read()).pauses.some(isOurs)) return;
    } catch (error) {
      // The right to pause does not include the right to read the history.
      if (hasStatus(error, 403))
        return note('You may not read the history, which would show that a guard runs.');
    }
  }
  await store.change((await store.read()) ?? NO_PAUSES, (other) => !isOurs(other), new Map());
  throw new Error(
    `namespace ${store.namespace} has a guard's state, but no guard there took note of the pause, so it was withdrawn.\nTo write it regardless, pass --namespace ${store.namespace}.`,
  );
}
