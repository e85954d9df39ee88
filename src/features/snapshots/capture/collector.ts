import type { Crd, KubeObject } from '../../../crd/types.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { collectionPath } from '../../../kube/paths.ts';
import type { ObjectSource } from '../../../review/objects.ts';
import { readObjects, versionsToRead, waitForSchema } from '../read-objects.ts';
import type { Clock } from './clock.ts';
import { revisionOf, type Write, Writes } from './writes.ts';

/** A replay has no end mark. What comes after a longer silence than this is saved just after the reply. */
const QUIET_MS = 25;

export interface Surroundings {
  client: KubeClient;
  clock: Clock;
  lag: Pick<ObjectSource, 'servedAt'>;
  signal: AbortSignal;
}

/** What the review has learnt of the objects. */
export interface Hints {
  /** There are none, or none that is harmed. */
  isEmpty?: boolean;
  /** There are so many that the change may be made before all are read. */
  mayBeOvertaken?: boolean;
}

/** Finds the objects that one change puts at risk: those that there are, and then the writes that race it. */
export abstract class Collector {
  /** Open once `collect` has ended, unless the objects cannot be watched. */
  writes: Writes | undefined;
  /** Why they cannot. */
  watchFailure: unknown;
  /** What `collect` gives is whole up to this revision. */
  upTo = 0n;
  /** Later writes raced the change. */
  startedAt = 0n;
  /** How many objects were listed so far. */
  listed = 0;
  /** When all objects were asked for in one request, which goes on by the old schema after a change. */
  askedForAllAt = Infinity;
  /** Of the collection, in the version that new writes are stored in. */
  protected readonly path: string;

  constructor(
    protected readonly crd: Crd,
    protected readonly around: Surroundings,
    protected readonly hints: Hints,
  ) {
    this.path = collectionPath(crd, versionsToRead(crd)[0] ?? '');
  }

  /** What must be saved before the reply. With `known`, only what is newer than that revision. */
  async *collect(known: bigint | undefined): AsyncGenerator<KubeObject[]> {
    if (!this.hints.isEmpty) await waitForSchema(this.crd, this.around.lag, this.around.signal);
    // Asked before any list, since it starts the cache that must hold every write after that list.
    const earliest = await this.earliest();
    if (known === undefined || earliest === undefined || earliest > known) {
      return yield* this.collectAfresh(known ?? 0n, earliest);
    }
    this.upTo = known;
    this.startedAt = await this.around.clock.now(this.around.signal);
    yield* this.replay(known);
    this.upTo = this.writes?.position ?? known;
    if (!this.writes) yield* this.collectAfresh(known, undefined);
  }

  /**
   * Only begins to watch, for a change that harmed nothing at revision `cleared`. False if writes since then cannot
   * be replayed.
   */
  async resume(cleared: bigint): Promise<boolean> {
    const earliest = await this.earliest();
    if (earliest === undefined) return true;
    if (earliest > cleared) return false;
    this.upTo = this.startedAt = cleared;
    await this.watch(cleared);
    return true;
  }

  async watch(from: bigint): Promise<void> {
    this.writes?.close();
    this.writes = await this.ifWatchable(
      Writes.open(this.around.client, this.path, from, this.around.signal),
    );
  }

  /** The object of a write, if it is to be saved. Sees each write once, in order. */
  abstract pick(write: Write): KubeObject | undefined;

  /** `earliest` is where a watch can begin. */
  protected abstract collectAfresh(known: bigint, earliest: bigint | undefined): AsyncGenerator<KubeObject[]>;

  protected async *listNow(): AsyncGenerator<KubeObject[]> {
    const { client, signal } = this.around;
    let first: bigint | undefined;
    for await (const { items, resourceVersion } of readObjects(client, this.crd, { signal })) {
      this.upTo = this.startedAt = first ??= BigInt(resourceVersion);
      this.listed += items.length;
      yield items;
    }
  }

  /** Opens the watch in the past, and reads it up to the present. */
  protected async *replay(from: bigint): AsyncGenerator<KubeObject[]> {
    await this.watch(from);
    while (this.writes && this.writes.position < this.startedAt) {
      const batch = await this.ifWatchable(this.writes.read(QUIET_MS));
      if (!batch?.length) return;
      yield batch.flatMap((write) => this.pick(write) ?? []);
    }
  }

  protected isNewer(object: KubeObject, known: bigint): boolean {
    return known === 0n || revisionOf(object) > known;
  }

  private earliest(): Promise<bigint | undefined> {
    return this.ifWatchable(Writes.earliest(this.around.client, this.path, this.around.signal));
  }

  /** What can be listed is worth saving even where nothing can be watched. */
  private async ifWatchable<T>(work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      this.around.signal.throwIfAborted();
      this.watchFailure = error;
      this.writes?.close();
      this.writes = undefined;
      return undefined;
    }
  }
}
