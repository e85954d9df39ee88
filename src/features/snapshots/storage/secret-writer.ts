import { randomBytes } from 'node:crypto';
import type { KubeClient } from '../../../kube/client.ts';
import { corePath } from '../../../kube/paths.ts';
import { concurrently } from '../../../util/concurrently.ts';
import { NoRoom, SnapshotError } from '../types.ts';
import {
  DEFAULT_LIMITS,
  Ledger,
  type LedgerState,
  type Limits,
  recordOf,
  type SegmentRecord,
  type SnapshotRecord,
} from './ledger.ts';
import { FIRST_SEGMENT, type Part } from './part.ts';
import { hasRoom, isAbandoned, toEvict } from './room.ts';
import { secretName, toSecret } from './secrets.ts';
import { type Segment, writeSegment, type Written } from './segment.ts';

/** What a Secret takes in etcd beside its chunk. */
const SECRET_OVERHEAD_BYTES = 1024;
const CONCURRENT_DELETES = 8;

export interface WriteOptions {
  /** Recorded with the seal, unless the segment has a gap. */
  covers?: () => Pick<SnapshotRecord, 'key' | 'upTo' | 'racingSince'>;
  /** Keeps the parts that fitted, with no seal, when there is no room for the rest. */
  keepsPartial?: boolean;
  signal?: AbortSignal;
}

/** Writes and removes snapshots' Secrets. It only ever creates and deletes them, which is all that the guard may. */
export class SecretWriter {
  readonly ledger: Ledger;

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly onStateError: (error: unknown) => void = () => {},
    limits?: Limits,
  ) {
    this.ledger = new Ledger(client, namespace, onStateError, limits);
  }

  /** A segment with definitions begins a snapshot, and one without adds to it. A failure leaves nothing of the segment. */
  async write(content: Omit<Segment, 'name'>, options: WriteOptions = {}): Promise<Written> {
    const segment = {
      ...content,
      name: content.definitions ? FIRST_SEGMENT : randomBytes(4).toString('hex'),
    };
    const { id } = segment.origin;
    let reserved = 0;
    const put = async (part: Part, index: number): Promise<void> => {
      options.signal?.throwIfAborted();
      const ask = (): Promise<SnapshotError | undefined> =>
        this.ledger.update((state) => reserve(state, segment, index, part));
      let refusal = await ask();
      if (refusal instanceof NoRoom && (await this.forgetMissing())) refusal = await ask();
      if (refusal) throw refusal;
      reserved++;
      // With no signal: a write that is given up may still land, after the cleanup.
      const body = toSecret(id, secretName(id, segment.name, index), part);
      await this.client.request(corePath(this.namespace, 'secrets'), { method: 'POST', body });
    };

    let written: Written;
    try {
      written = await writeSegment(segment, put).catch((error: unknown) => {
        if (!(error instanceof NoRoom && options.keepsPartial && reserved > 0)) throw error;
        return { objects: 0, bytes: 0, gap: error.message };
      });
      const isOver = await this.ledger.update((state) => {
        const record = recordOf(state, id);
        delete record?.segments[segment.name]?.writingAt;
        if (record) Object.assign(record, written.gap ? { key: undefined } : options.covers?.());
        return toEvict(state, Date.now()).length > 0;
      });
      if (isOver) await this.sweep().catch(this.onStateError);
    } catch (error) {
      if (reserved > 0)
        await this.remove(id, { [segment.name]: { parts: reserved } }).catch(this.onStateError);
      throw error;
    }
    return written;
  }

  /** Whether all of a snapshot's Secrets are still there. */
  async exists({ origin, segments }: SnapshotRecord, signal?: AbortSignal): Promise<boolean> {
    let isMissing = false;
    const sealed = Object.entries(segments).filter(([, { writingAt }]) => writingAt === undefined);
    await concurrently(
      this.pathsOf(origin.id, Object.fromEntries(sealed)),
      CONCURRENT_DELETES,
      async (path) => {
        if (!(await this.isThere(path, signal))) isMissing = true;
      },
    );
    return !isMissing;
  }

  /** Removes what has expired, what must make room, and what a writer that died left behind. */
  async sweep(now = Date.now()): Promise<LedgerState> {
    const state = await this.ledger.read();
    const evicted = new Set(toEvict(state, now));
    for (const record of state.snapshots) {
      const first = record.segments[FIRST_SEGMENT];
      if (!first || isAbandoned(first, now)) evicted.add(record);
    }
    for (const { origin, segments } of evicted) await this.remove(origin.id, segments);
    return { ...state, snapshots: state.snapshots.filter((record) => !evicted.has(record)) };
  }

  /** Frees the room of snapshots whose Secrets someone has deleted by hand. True if there were any. */
  private async forgetMissing(): Promise<boolean> {
    let hasFreed = false;
    await concurrently(
      (await this.ledger.read()).snapshots,
      CONCURRENT_DELETES,
      async ({ origin, segments }) => {
        if (Object.values(segments).some(({ writingAt }) => writingAt !== undefined)) return;
        for (const path of this.pathsOf(origin.id, segments)) if (await this.isThere(path)) return;
        await this.remove(origin.id, segments);
        hasFreed = true;
      },
    );
    return hasFreed;
  }

  /** A deletion that is only tried tells that, with no right to read. */
  private async isThere(path: string, signal?: AbortSignal): Promise<boolean> {
    return (
      (await this.client.find(path, { method: 'DELETE', query: { dryRun: 'All' }, signal })) !== undefined
    );
  }

  private async remove(id: string, segments: Record<string, Pick<SegmentRecord, 'parts'>>): Promise<void> {
    await concurrently(this.pathsOf(id, segments), CONCURRENT_DELETES, async (path) => {
      await this.client.find(path, { method: 'DELETE' });
    });
    await this.ledger.update((state) => {
      for (const name of Object.keys(segments)) delete recordOf(state, id)?.segments[name];
      state.snapshots = state.snapshots.filter((record) => Object.keys(record.segments).length > 0);
    });
  }

  private *pathsOf(id: string, segments: Record<string, Pick<SegmentRecord, 'parts'>>): Generator<string> {
    for (const [name, { parts }] of Object.entries(segments)) {
      for (let index = 0; index < parts; index++) {
        yield corePath(this.namespace, 'secrets', secretName(id, name, index));
      }
    }
  }
}

/** Enters a part in the ledger, or says why not. */
function reserve(
  state: LedgerState,
  { origin, name }: Segment,
  index: number,
  { chunk }: Part,
): SnapshotError | undefined {
  const now = Date.now();
  const bytes = chunk.length + SECRET_OVERHEAD_BYTES;
  if (!hasRoom(state, bytes, now)) {
    const { maxBytes } = state.limits ?? DEFAULT_LIMITS;
    const limit = maxBytes % 2 ** 20 ? `${maxBytes / 1024} KiB` : `${maxBytes / 2 ** 20} MiB`;
    return new NoRoom(`it does not fit in the ${limit} that snapshots may take`);
  }
  if (name === FIRST_SEGMENT && index === 0) state.snapshots.push({ origin, segments: {}, usedAt: now });
  const record = recordOf(state, origin.id);
  if (!record) return new SnapshotError(`snapshot ${origin.id} was deleted while it was being written`);
  record.usedAt = now;
  record.segments[name] = {
    parts: index + 1,
    bytes: (record.segments[name]?.bytes ?? 0) + bytes,
    writingAt: now,
  };
  return undefined;
}
