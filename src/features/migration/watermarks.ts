import type { Cluster } from '../../cluster/cluster.ts';
import { replayCrd } from '../../cluster/replay-crd.ts';
import { StateDocument } from '../../cluster/state.ts';
import {
  combine,
  hasGap,
  isLater,
  type Mark,
  recordOf,
  type StorageRecord,
} from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { concurrently } from '../../util/concurrently.ts';
import { own } from '../../util/json.ts';
import { backoff, retry } from '../../util/retry.ts';
import { followCrds } from './follow-crds.ts';
import { Marker } from './marker.ts';
import { isSameState, Revisions } from './revisions.ts';
import { WATERMARK_FORMAT, type WatermarkState } from './watermark-state.ts';

const RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;
/** How soon state that someone deleted or damaged is written again. */
const REFRESH_MS = 300_000;
const RECORDS_AT_ONCE = 8;

/** All that one replica knows of a CRD. It is replaced when the CRD is forgotten, so that work under way ends with it. */
interface Known {
  record: StorageRecord;
  switchedBy?: number;
  /** The stored record that was last taken in or found false, as text. */
  lastStored?: string;
}

/** Follows the cluster's CRDs, takes a watermark after each switch, and shares what it knows with other replicas. */
export class Watermarks {
  private readonly known = new Map<string, Known>();
  private readonly document: StateDocument<WatermarkState>;
  private readonly revisions: Revisions;
  private readonly marker: Marker;
  /** How far the CRDs have been followed. Nothing is saved until all were seen, at the start and after a break. */
  private position: string | undefined;
  private isDirty = true;
  private saving: Promise<void> | undefined;
  private refresh: NodeJS.Timeout | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly onError: (error: unknown) => void,
  ) {
    this.document = new StateDocument(cluster.client, cluster.namespace, WATERMARK_FORMAT);
    this.revisions = new Revisions(cluster.client, cluster.stopping);
    this.marker = new Marker(cluster, this.revisions, (error) => this.report(error));
  }

  start(): void {
    this.refresh = setInterval(() => this.save(true), REFRESH_MS).unref();
    followCrds(this.cluster, {
      lastSeen: (uid) => this.known.get(uid)?.record,
      changed: (uid, record, switchedBy) => this.observe(uid, record, switchedBy),
      forget: (uid) => {
        this.isDirty ||= isWorthKeeping(this.known.get(uid)?.record);
        this.known.delete(uid);
      },
      interrupted: () => (this.position = undefined),
      reached: (resourceVersion) => {
        this.isDirty ||= this.position === undefined;
        this.position = resourceVersion;
        this.save(false);
      },
      failed: this.onError,
    });
  }

  async stop(): Promise<void> {
    clearInterval(this.refresh);
    await this.saving;
  }

  /** All that this replica and the others know of a CRD. State that cannot be read only leaves less proven. */
  async recall(crd: Crd, signal: AbortSignal): Promise<StorageRecord> {
    const { uid = '' } = crd.metadata;
    const stored = await this.document.read(signal).catch((error: unknown): WatermarkState => {
      this.onError(error);
      return {};
    });
    let record = recordOf(crd);
    const seen = this.known.get(uid)?.record;
    const isSeenTrue = seen && (this.position !== undefined || isSameState(seen, record));
    for (const other of [isSeenTrue ? seen : undefined, own(stored, uid)]) {
      if (!other || other.generation > record.generation) continue;
      const isTrue = await this.confirms(uid, other, record, signal).catch(() => other === seen);
      if (isTrue) record = combine(record, await this.bridge(other, record, signal).catch(() => other));
    }
    return record;
  }

  private observe(uid: string, seen: StorageRecord, switchedBy: number | undefined): void {
    const known = this.known.get(uid) ?? { record: { ...seen, retired: {} } };
    const previous = this.known.has(uid) ? known.record : undefined;
    this.known.set(uid, Object.assign(known, { switchedBy }));
    this.set(known, previous ? combine(previous, seen) : seen);
    if (previous && hasGap(previous, known.record))
      this.adopt(known, previous).catch((error: unknown) => this.report(error));
  }

  /** Adds a record to what is known of a CRD. */
  private async adopt(known: Known, record: StorageRecord): Promise<void> {
    const bridged = await this.bridge(record, known.record, this.cluster.stopping);
    this.set(known, combine(known.record, bridged));
    this.save(false);
  }

  /** Brings a record up to a later one through the generations that nobody saw, if the API server still has them. */
  private async bridge(
    record: StorageRecord,
    target: StorageRecord,
    signal: AbortSignal,
  ): Promise<StorageRecord> {
    if (!hasGap(record, target)) return record;
    let advanced = record;
    for await (const crd of replayCrd(this.cluster.client, record, target.generation, signal)) {
      advanced = combine(advanced, recordOf(crd));
    }
    return advanced;
  }

  private async confirms(
    uid: string,
    stored: StorageRecord,
    seen: StorageRecord,
    signal: AbortSignal,
  ): Promise<boolean> {
    if (stored.generation > seen.generation && !isLater(stored.resourceVersion, seen.resourceVersion))
      return false;
    return isSameState(stored, seen) || this.revisions.confirms(uid, stored, signal);
  }

  /** Starts the next step of each run that has come to a new one. */
  private set(known: Known, record: StorageRecord): void {
    const previous = known.record;
    known.record = record;
    if (!isWorthKeeping(previous) && !isWorthKeeping(record)) return;
    if (JSON.stringify(previous) !== JSON.stringify(record)) this.isDirty = true;
    for (const [version, { since, cause, watermark, seenAt }] of Object.entries(record.retired)) {
      const earlier = own(previous.retired, version);
      // If the CRD has switched again meanwhile, the run is over and its mark falls away.
      const addMark = async (mark: Mark | undefined): Promise<void> => {
        const retired = { ...record.retired, [version]: { since, cause, ...mark } };
        if (mark) await this.keepTrying(() => this.adopt(known, { ...record, retired }));
      };
      if (!watermark && earlier?.since !== since) void this.marker.take(known.switchedBy).then(addMark);
      if (!watermark || !seenAt || earlier?.watermark === watermark) continue;
      const isWanted = (): boolean => {
        const run = own(known.record.retired, version);
        return run?.watermark === watermark && run.seenAt !== undefined;
      };
      void this.marker.close(record.name, { watermark, seenAt }, isWanted).then(addMark);
    }
  }

  private save(evenIfClean: boolean): void {
    this.isDirty ||= evenIfClean;
    if (!this.isDirty || this.position === undefined) return;
    this.saving ??= this.saveUntilClean().finally(() => (this.saving = undefined));
  }

  private async saveUntilClean(): Promise<void> {
    do await this.keepTrying(() => this.write());
    while (this.isDirty && this.position !== undefined && !this.cluster.stopping.aborted);
  }

  /** Until it works, or the guard stops. */
  private async keepTrying(work: () => Promise<void>): Promise<void> {
    const delayAfter = (error: unknown, failures: number): number => {
      this.report(error);
      return backoff(failures, RETRY_MS, MAX_RETRY_MS);
    };
    await retry(work, delayAfter, this.cluster.stopping).catch(() => {});
  }

  private async write(): Promise<void> {
    // Damage is reported, and other failures recur, in the update below.
    const stored = await this.document.read().catch(() => undefined);
    const merged = stored && (await this.merge(stored));
    if (stored && JSON.stringify(merged) === JSON.stringify(stored)) return;
    await this.document.update((state) => this.merge(state), this.onError);
  }

  /** Takes in what other replicas have stored, and gives what should be stored now. */
  private async merge(stored: WatermarkState): Promise<WatermarkState> {
    await concurrently(Object.entries(stored), RECORDS_AT_ONCE, async ([uid, record]) => {
      const known = this.known.get(uid);
      const text = JSON.stringify(record);
      if (!known || text === known.lastStored || this.position === undefined) return;
      if (await this.confirms(uid, record, known.record, this.cluster.stopping))
        await this.adopt(known, record);
      known.lastStored = text;
    });
    const { position } = this;
    if (position === undefined) return stored;
    this.isDirty = false;
    // A CRD that this replica has not seen is gone, unless it is newer than all that this replica has seen.
    const merged = new Map(
      Object.entries(stored).filter(
        ([uid, { resourceVersion }]) => this.known.has(uid) || isLater(resourceVersion, position),
      ),
    );
    for (const [uid, { record }] of this.known) merged.set(uid, record);
    return Object.fromEntries([...merged].filter(([, record]) => isWorthKeeping(record)));
  }

  private report(error: unknown): void {
    if (!this.cluster.stopping.aborted) this.onError(error);
  }
}

function isWorthKeeping(record: StorageRecord | undefined): boolean {
  return record !== undefined && Object.keys(record.retired).length > 0;
}
