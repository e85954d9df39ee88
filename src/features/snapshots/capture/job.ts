import { objectName } from '../../../crd/objects.ts';
import type { KubeObject } from '../../../crd/types.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { METADATA_ONLY } from '../../../kube/list.ts';
import { crdPath } from '../../../kube/paths.ts';
import { newOrigin } from '../save.ts';
import type { SecretWriter } from '../storage/secret-writer.ts';
import { type Batches, type Cause, NoRoom, type Origin } from '../types.ts';
import type { Collector, Surroundings } from './collector.ts';
import { findEarlier, isOvergrown } from './earlier.ts';
import { failureOf, notListed, notWatched, TIME_RAN_OUT } from './failure.ts';
import type { Failure, SaveOutcome, ChangeToSave } from './subject.ts';

/** Enough for the API server to have taken a request up. */
const HEAD_START_MS = 100;

/** Saves for one request: into a new snapshot, or into that of an earlier try. */
export class SaveJob {
  collector: Collector | undefined;
  /** Of the snapshot, once it exists. */
  origin: Origin | undefined;
  /** Whether it has stopped waiting for other saves, and is at work itself. */
  hasTurn = false;
  /** What a new snapshot will be called. A reply that cannot wait names it before it exists. */
  private readonly planned: Origin;
  /** When a reply was sent that could not wait for it. */
  private lateAt: number | undefined;
  private hasObjects = false;
  /** A retry may build only on a snapshot that lacks nothing. */
  private isWhole = true;
  private failure: Failure | undefined;

  constructor(
    readonly subject: ChangeToSave,
    private readonly writer: SecretWriter,
    private readonly around: Surroundings,
  ) {
    this.planned = newOrigin(subject.definitions.crd, subject.user, subject.cause);
  }

  /** All that must be done before the reply. It never throws. */
  async run(): Promise<SaveOutcome> {
    try {
      await this.save();
    } catch (error) {
      this.failure = failureOf(error);
    }
    this.isWhole = !this.failure;
    const { watchFailure } = this.collector ?? {};
    const unwatched = watchFailure && this.subject.isImminent ? notWatched(watchFailure) : undefined;
    return { id: this.origin?.id, hasObjects: this.hasObjects, failure: this.failure, unwatched };
  }

  /** The reply is sent now, and the work goes on. */
  goLate(fate: ChangeToSave['fate']): SaveOutcome {
    this.lateAt ??= Date.now();
    const isNamed = fate !== 'waits' && this.subject.clearedAt === undefined;
    const id = isNamed ? (this.origin ?? this.planned).id : undefined;
    return { id, failure: TIME_RAN_OUT, progress: this.collector?.listed ?? 0 };
  }

  /** Adds objects that came after `run`, and begins the snapshot if there was no need for one before. */
  async add(objects: KubeObject[], cause: Cause): Promise<void> {
    this.origin ??= (await findEarlier(this.writer, this.subject, this.around.signal))?.origin;
    this.failure = undefined;
    const gap = await this.write([objects], cause);
    if (gap) throw new NoRoom(gap);
  }

  /** How far the change has come. A deletion is `begun` while the API server removes the objects. */
  async changeSoFar(): Promise<'none' | 'begun' | 'made'> {
    const { client, signal } = this.around;
    const { crd, after } = this.subject.definitions;
    const { name, uid, generation } = crd.metadata;
    const live = await client.find<KubeObject>(crdPath(name), { accept: METADATA_ONLY, signal });
    if (!live || live.metadata.uid !== uid) return 'made';
    if (after) return live.metadata.generation === generation ? 'none' : 'made';
    return live.metadata.deletionTimestamp ? 'begun' : 'none';
  }

  private async save(): Promise<void> {
    const { subject, writer } = this;
    const { clearedAt, keepsCrd, fate } = subject;
    const collector = (this.collector = await subject.collector?.(this.around, subject));
    const isWatching = clearedAt !== undefined && (await collector?.resume(clearedAt));
    if (isWatching && !keepsCrd) return;

    // Without the ledger nothing can be written either, but there may be nothing to write.
    const earlier = await findEarlier(writer, subject, this.around.signal).catch(() => undefined);
    this.hasTurn = true;
    this.origin = earlier?.origin;
    if (earlier && fate === 'denied' && isOvergrown(earlier)) return;
    const known = earlier?.upTo === undefined ? clearedAt : BigInt(earlier.upTo);
    const repeated: KubeObject[] = [];
    const batches = this.collect(collector && !isWatching ? collector.collect(known) : [], repeated);

    const first = await batches.next();
    this.hasObjects = !first.done;
    const isPromised = this.lateAt !== undefined && clearedAt === undefined;
    if (!first.done || this.failure || (!earlier && (keepsCrd || isPromised))) {
      const cause = clearedAt !== undefined && !first.done ? 'race' : subject.cause;
      await this.write(resumed(first, batches), cause);
      if (repeated.length > 0 && !this.failure) await this.write([repeated], cause);
    } else if (earlier && fate !== 'denied') {
      await writer.ledger.amend(earlier.origin.id, { usedAt: Date.now(), racingSince: this.racingSince() });
    }
  }

  /** Once an update is made, each new request shows the objects through the new schema. */
  private async isOvertaken(): Promise<boolean> {
    if (this.lateAt === undefined || !this.subject.definitions.after) return false;
    const hadHeadStart = (this.collector?.askedForAllAt ?? Infinity) + HEAD_START_MS < this.lateAt;
    return !hadHeadStart && (await this.changeSoFar()) === 'made';
  }

  private racingSince(): number | undefined {
    const { fate, isImminent } = this.subject;
    const isHeldBack = fate === 'denied' || (fate === 'waits' && this.lateAt !== undefined);
    return isImminent && !isHeldBack && this.collector?.writes ? Date.now() : undefined;
  }

  /** The batches that are not empty. For a change that goes ahead anyway, a failure only ends them. */
  private async *collect(source: Batches, repeated: KubeObject[]): AsyncGenerator<KubeObject[], void> {
    const { fate, definitions } = this.subject;
    // A snapshot's first segment holds a name once. Only the past of a deletion can have one twice.
    const departed = new Set<string>();
    const isFirst = (object: KubeObject): boolean => {
      if (definitions.after || !this.collector?.writes) return true;
      const isNew = departed.size < departed.add(objectName(object)).size;
      if (!isNew) repeated.push(object);
      return isNew;
    };
    try {
      for await (const batch of source) {
        if (await this.isOvertaken()) {
          this.failure = TIME_RAN_OUT;
          return;
        }
        const objects = batch.filter(isFirst);
        if (objects.length > 0) yield objects;
      }
      // The CRD went before its recent past could be read.
      if (this.lateAt !== undefined && fate === 'goes-ahead' && this.collector?.watchFailure)
        this.failure = TIME_RAN_OUT;
    } catch (error) {
      // An earlier deletion has just ended.
      if (hasStatus(error, 404) && definitions.crd.metadata.deletionTimestamp) return;
      if (fate !== 'goes-ahead') throw notListed(error);
      this.failure = failureOf(notListed(error));
    }
  }

  /** Resolves to why the segment is not whole, if it is not. */
  private async write(objects: Batches, cause: Cause): Promise<string | undefined> {
    const { key, definitions, fate } = this.subject;
    const isNew = !this.origin;
    const origin = this.origin ?? { ...this.planned, cause };
    const { gap } = await this.writer.write(
      { origin, definitions: isNew ? definitions : undefined, objects, gap: () => this.failure?.reason },
      {
        covers: () =>
          this.isWhole
            ? { key, upTo: String(this.collector?.upTo ?? 0), racingSince: this.racingSince() }
            : {},
        keepsPartial: fate === 'goes-ahead',
      },
    );
    this.origin = origin;
    if (gap) this.failure ??= { cause: 'no-room', reason: gap };
    return gap;
  }
}

async function* resumed<T>(first: IteratorResult<T, void>, rest: AsyncGenerator<T, void>): AsyncGenerator<T> {
  if (first.done) return;
  yield first.value;
  yield* rest;
}
