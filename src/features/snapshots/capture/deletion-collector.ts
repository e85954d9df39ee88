import { objectName } from '../../../crd/objects.ts';
import type { KubeObject } from '../../../crd/types.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { readObjects } from '../read-objects.ts';
import { Collector } from './collector.ts';
import { revisionOf, type Write } from './writes.ts';

/** Between the guard's clock and the API server's. */
const SKEW_MS = 30_000;
/** Each look at the past is a whole list, so a large collection gets only the first and the last. */
const MAX_OBJECTS_IN_BETWEEN = 5000;

/**
 * A CRD's objects, and those that were deleted in the recent past. Of an object that is torn down step by step, the
 * state that counts is the one in which its deletion began, with all its finalizers.
 */
export class DeletionCollector extends Collector {
  /** By name, the revisions of the objects that were living when listed. */
  private readonly living = new Map<string, number>();
  /** The names of those that were found in the past. */
  private readonly departed = new Set<string>();
  /** The generation, by uid, of those whose deletion was seen to begin. */
  private readonly terminating = new Map<string | undefined, number>();

  pick({ type, object }: Write): KubeObject | undefined {
    const { uid, generation = 0, deletionTimestamp } = object.metadata;
    const isPast = revisionOf(object) <= this.upTo;
    if (type !== 'DELETED' && !deletionTimestamp) return isPast ? undefined : object;

    const began = this.terminating.get(uid);
    if (type === 'DELETED') this.terminating.delete(uid);
    else this.terminating.set(uid, generation);
    // A finalizer's removal leaves the generation alone, and a write to the spec does not.
    if (began !== undefined && (type === 'DELETED' || generation <= began)) return undefined;
    // After the list, each state before a deletion has been seen already.
    if (!isPast) return began === undefined ? undefined : object;
    if (this.living.has(objectName(object))) return undefined;
    this.departed.add(objectName(object));
    return object;
  }

  protected async *collectAfresh(known: bigint, earliest: bigint | undefined): AsyncGenerator<KubeObject[]> {
    let hasTerminating = false;
    for await (const objects of this.listNow()) {
      const living = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
      hasTerminating ||= living.length < objects.length;
      for (const object of living) this.living.set(objectName(object), Number(revisionOf(object)));
      yield living.filter((object) => this.isNewer(object, known));
    }

    const { clock, signal } = this.around;
    const past = await clock.recentPast(createdAt(this.crd) - SKEW_MS, signal);
    const since = latest(past.since, known);
    if (earliest !== undefined) yield* this.replay(latest(since, earliest));
    if (hasTerminating) yield* this.listAt(this.upTo, known, false);

    // A watch does not reach back past a change of the CRD. Lists do, but see only the moments that they are made at.
    const replayedFrom = this.writes && earliest !== undefined ? earliest : this.upTo;
    const moments = [...new Set([...past.moments, revisionOf(this.crd)])]
      .filter((moment) => moment > since && moment < replayedFrom)
      .sort((a, b) => Number(b - a));
    const listedBefore = this.listed;
    for (const moment of moments) {
      if (this.listed - listedBefore < MAX_OBJECTS_IN_BETWEEN) yield* this.listAt(moment, known, true);
    }
    if (since < replayedFrom && since > known) yield* this.listAt(since, known, true);
  }

  /** The objects of one moment that were not found yet. */
  private async *listAt(moment: bigint, known: bigint, isPast: boolean): AsyncGenerator<KubeObject[]> {
    const { client, signal } = this.around;
    // An earlier CRD of this name had its own snapshot.
    const notBefore = isPast ? createdAt(this.crd) : 0;
    const listedBefore = this.listed;
    let unchanged = 0;
    for (const revision of this.living.values()) if (revision <= moment) unchanged++;
    try {
      for await (const { items, remaining } of readObjects(client, this.crd, {
        resourceVersion: String(moment),
        signal,
      })) {
        // Every object of that moment is still there, unchanged.
        if (this.listed === listedBefore && items.length + (remaining ?? NaN) === unchanged) return;
        this.listed += items.length;
        const found = items.filter((object) => {
          const name = objectName(object);
          const isFound = this.living.has(name) || this.departed.has(name);
          return !isFound && this.isNewer(object, known) && createdAt(object) >= notBefore;
        });
        for (const object of found) this.departed.add(objectName(object));
        yield found;
      }
    } catch (error) {
      // etcd has compacted that moment, or it holds objects in a version that the CRD has dropped since.
      const isBeyondReach = hasStatus(error, 410) || /invalid group\/version/.test((error as Error).message);
      if (!isPast || !isBeyondReach) throw error;
    }
  }
}

function createdAt({ metadata }: Pick<KubeObject, 'metadata'>): number {
  return Date.parse(metadata.creationTimestamp ?? '') || 0;
}

function latest(a: bigint, b: bigint): bigint {
  return a > b ? a : b;
}
