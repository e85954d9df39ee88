import { setTimeout as sleep } from 'node:timers/promises';
import { objectName } from '../../../crd/objects.ts';
import type { KubeObject } from '../../../crd/types.ts';
import type { Collector } from './collector.ts';
import { failureOf, notWatched } from './failure.ts';
import type { SaveJob } from './job.ts';
import type { Failure } from './subject.ts';
import { revisionOf, type Writes } from './writes.ts';

/** The API server gives a write up after 34 s, so a change that has not come by then never will. */
const REQUEST_LIMIT_MS = 45_000;
/** With no change coming, only the end of a slow replay is still expected. */
const REPLAY_LIMIT_MS = 2000;
/** A deletion goes on while objects are left, and each can be written until its turn comes. */
const CLEANUP_LIMIT_MS = 5 * 60_000;
const POLL_MS = 50;
const IDLE_MS = 1000;
const MAX_HELD = 500;

/** What came to light after the reply. */
export interface Aftermath {
  /** How many objects were written between the look at them and the change. */
  raced: number;
  /** Whether anything was added to the snapshot. */
  hasAdded: boolean;
  failure?: Failure;
}

/** Saves the writes that land until the change takes effect, as they come. It never throws. */
export async function closeRace(job: SaveJob, collector: Collector, isComing: boolean): Promise<Aftermath> {
  const isUpdate = job.subject.definitions.after !== undefined;
  const endsAt = Date.now() + (isComing ? REQUEST_LIMIT_MS : REPLAY_LIMIT_MS);
  const held = new Map<string, KubeObject>();
  const raced = new Set<string>();
  const aftermath: Aftermath = { raced: 0, hasAdded: false };
  let isMade = !isUpdate;
  // An update may yet be refused by another webhook, and then no write has raced it.
  const isWorthSaving = async (): Promise<boolean> =>
    held.size > MAX_HELD || (held.size > 0 && (isMade ||= (await job.changeSoFar()) === 'made'));

  async function flush(): Promise<void> {
    const objects = [...held.values()];
    held.clear();
    const late = objects.filter((object) => revisionOf(object) > collector.startedAt);
    for (const object of late) raced.add(objectName(object));
    try {
      await job.add(objects, isUpdate ? 'race' : 'delete');
      aftermath.hasAdded = true;
    } catch (error) {
      aftermath.failure = failureOf(error);
    }
  }

  async function follow(writes: Writes): Promise<void> {
    while (
      !writes.isClosed &&
      (isComing || (writes.position <= collector.startedAt && Date.now() < endsAt))
    ) {
      for (const write of await writes.read(held.size > 0 ? POLL_MS : IDLE_MS)) {
        const object = (isComing || revisionOf(write.object) <= collector.startedAt) && collector.pick(write);
        if (object) held.set(objectName(object), object);
      }
      if (await isWorthSaving()) await flush();
    }
  }

  try {
    for (let writes; (writes = collector.writes);) {
      await follow(writes);
      const change = isComing ? await job.changeSoFar() : 'made';
      if (change === 'made' || Date.now() > endsAt + (change === 'begun' ? CLEANUP_LIMIT_MS : 0)) break;
      await sleep(POLL_MS);
      await collector.watch(writes.position);
      if (collector.watchFailure) throw collector.watchFailure;
    }
  } catch (error) {
    if (isComing) aftermath.failure = notWatched(error);
  }
  if (await isWorthSaving().catch(() => true)) await flush();
  return { ...aftermath, raced: raced.size };
}
