// The two steps by which a run gets its proof: a watermark soon after the switch, and later the writes that landed late.
import type { Cluster } from '../../cluster/cluster.ts';
import { LONGEST_WRITE_MS, type Mark, SETTLE_MS } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { crdPath } from '../../kube/paths.ts';
import { Limiter } from '../../util/limiter.ts';
import { backoff, rest, retry } from '../../util/retry.ts';
import { findLateWrites, type Window } from './late-writes.ts';
import type { Revisions } from './revisions.ts';

const RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;
/** etcd keeps the states that a check needs for five minutes. */
const MAX_CHECK_ATTEMPTS = 10;
const CHECKS_AT_ONCE = 2;

/** Both steps give nothing when the guard stops. */
export class Marker {
  private readonly checks = new Limiter(CHECKS_AT_ONCE);

  constructor(
    private readonly cluster: Cluster,
    private readonly revisions: Revisions,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Call it on seeing a switch. `switchedBy` is the API server's time by which the CRD shows it was stored. */
  async take(switchedBy = Infinity): Promise<Mark | undefined> {
    const { stopping } = this.cluster;
    const seenHereAt = Date.now();
    await rest(SETTLE_MS, stopping);
    const delayAfter = (error: unknown, failures: number): number => {
      this.onError(error);
      return backoff(failures, RETRY_MS, MAX_RETRY_MS);
    };
    const revision = await retry(() => this.revisions.current(), delayAfter, stopping).catch(() => {});
    if (!revision) return undefined;
    const seenAt = seenHereAt + revision.clockOffset;
    const isLongAgo = switchedBy + LONGEST_WRITE_MS < seenAt;
    return {
      watermark: revision.resourceVersion,
      ...(!isLongAgo && { seenAt: Math.min(seenAt, switchedBy) }),
    };
  }

  /** Waits out every write that was in flight, and finds those that landed. Without a result, each trim looks itself. */
  async close(name: string, window: Window, isWanted: () => boolean): Promise<Mark | undefined> {
    const { client, stopping: signal } = this.cluster;
    await rest(LONGEST_WRITE_MS, signal);
    const check = async (): Promise<Mark | undefined> => {
      const release = await this.checks.acquire(signal);
      try {
        if (!isWanted()) return undefined;
        const crd = await client.request<Crd>(crdPath(name), { signal });
        const late = await findLateWrites(client, crd, window, signal);
        return { watermark: window.watermark, ...(late.length > 0 && { late }) };
      } finally {
        release();
      }
    };
    const delayAfter = (_error: unknown, failures: number): number | undefined =>
      failures < MAX_CHECK_ATTEMPTS ? backoff(failures, RETRY_MS, MAX_RETRY_MS) : undefined;
    return retry(check, delayAfter, signal).catch(() => undefined);
  }
}
