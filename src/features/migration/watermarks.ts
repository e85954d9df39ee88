import type { Cluster } from '../../cluster/cluster.ts';
import { replayCrd } from '../../cluster/replay-crd.ts';
import { StateDocument } from '../../cluster/state.ts';
import {
  combine,
  hasGap,
  isLater,
  recordOf,
  SETTLE_MS,
  type StorageRecord,
} from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { METADATA_LIST } from '../../kube/list.ts';
import { CRDS_PATH } from '../../kube/paths.ts';
import { own } from '../../util/json.ts';
import { backoff, rest, retry } from '../../util/retry.ts';
import { followCrds } from './follow-crds.ts';
import { WATERMARK_FORMAT, type WatermarkState } from './watermark-state.ts';

const RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;
/** How soon state that someone deleted or damaged is written again. */
const REFRESH_MS = 300_000;

/** Follows the cluster's CRDs, takes a watermark after each switch, and shares what it knows with other replicas. */
export class Watermarks {
  private readonly known = new Map<string, StorageRecord>();
  private readonly document: StateDocument<WatermarkState>;
  /** How far the CRDs have been followed. Nothing is saved until all were seen once. */
  private position: string | undefined;
  private isDirty = true;
  private saving: Promise<void> | undefined;
  private refresh: NodeJS.Timeout | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly onError: (error: unknown) => void,
  ) {
    this.document = new StateDocument(cluster.client, cluster.namespace, WATERMARK_FORMAT);
  }

  start(): void {
    this.refresh = setInterval(() => this.save(true), REFRESH_MS).unref();
    followCrds(this.cluster, {
      seenAt: (uid) => this.known.get(uid)?.resourceVersion,
      changed: (uid, record) => this.observe(uid, record),
      deleted: (uid) => this.set(uid, undefined),
      reached: (resourceVersion) => {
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
    for (const other of [this.known.get(uid), own(stored, uid)]) {
      // A record from beyond this generation is of another history, as after a restore of etcd.
      if (!other || other.generation > record.generation) continue;
      record = combine(record, await this.bridge(other, record, signal).catch(() => other));
    }
    return record;
  }

  private observe(uid: string, seen: StorageRecord): void {
    const previous = this.known.get(uid);
    const record = previous ? combine(previous, seen) : seen;
    this.set(uid, record);
    if (previous && hasGap(previous, record))
      this.adopt(uid, previous).catch((error: unknown) => this.report(error));
  }

  private async takeWatermark(uid: string, record: StorageRecord): Promise<void> {
    const signal = this.cluster.stopping;
    const take = async (): Promise<void> => {
      // A list with no resourceVersion is answered at etcd's current revision, which all resources share.
      const { metadata } = await this.cluster.client.request<{ metadata: { resourceVersion: string } }>(
        CRDS_PATH,
        {
          query: { limit: 1 },
          accept: METADATA_LIST,
          signal,
        },
      );
      const marked = Object.entries(record.retired).map(
        ([version, run]) => [version, { ...run, watermark: metadata.resourceVersion }] as const,
      );
      // If the CRD has switched again meanwhile, the run is over and its watermark falls away here.
      await this.adopt(uid, { ...record, retired: Object.fromEntries(marked) });
    };
    await rest(SETTLE_MS, signal);
    await this.keepTrying(take);
  }

  /** Adds a record to what is known of a CRD that still exists. */
  private async adopt(uid: string, record: StorageRecord): Promise<void> {
    const bridged = await this.bridge(record, this.known.get(uid) ?? record, this.cluster.stopping);
    const current = this.known.get(uid);
    if (current) this.set(uid, combine(current, bridged));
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

  private set(uid: string, record: StorageRecord | undefined): void {
    const previous = this.known.get(uid);
    if (record) this.known.set(uid, record);
    else this.known.delete(uid);
    if (!isWorthKeeping(previous) && !isWorthKeeping(record)) return;
    if (JSON.stringify(previous) !== JSON.stringify(record)) this.isDirty = true;
    const hasNewRun = Object.entries(record?.retired ?? {}).some(
      ([version, { since, watermark }]) => !watermark && own(previous?.retired, version)?.since !== since,
    );
    if (record && hasNewRun) void this.takeWatermark(uid, record);
  }

  private save(evenIfClean: boolean): void {
    this.isDirty ||= evenIfClean;
    if (!this.isDirty || this.position === undefined) return;
    this.saving ??= this.saveUntilClean().finally(() => (this.saving = undefined));
  }

  private async saveUntilClean(): Promise<void> {
    do await this.keepTrying(() => this.write());
    while (this.isDirty && !this.cluster.stopping.aborted);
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
    for (const [uid, record] of Object.entries(stored ?? {})) await this.adopt(uid, record);
    this.isDirty = false;
    if (stored && JSON.stringify(this.merge(stored)) === JSON.stringify(stored)) return;
    await this.document.update((state) => this.merge(state), this.onError);
  }

  private merge(stored: WatermarkState): WatermarkState {
    // A CRD that this replica has not seen is gone, unless it is newer than all that this replica has seen.
    const merged = new Map(
      Object.entries(stored).filter(
        ([uid, { resourceVersion }]) => this.known.has(uid) || isLater(resourceVersion, this.position),
      ),
    );
    for (const [uid, record] of this.known) merged.set(uid, combine(record, merged.get(uid) ?? record));
    return Object.fromEntries([...merged].filter(([, record]) => isWorthKeeping(record)));
  }

  private report(error: unknown): void {
    if (!this.cluster.stopping.aborted) this.onError(error);
  }
}

function isWorthKeeping(record: StorageRecord | undefined): boolean {
  return record !== undefined && Object.keys(record.retired).length > 0;
}
