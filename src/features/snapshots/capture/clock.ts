import type { KubeClient } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { METADATA_LIST } from '../../../kube/list.ts';
import { CRDS_PATH } from '../../../kube/paths.ts';
import { rest } from '../../../util/retry.ts';

/** How far back a deletion's snapshot looks: two minutes, and some for the request to arrive. */
export const RECENT_MS = 130_000;
const TICK_MS = 5000;

/** The API server shows the past by resourceVersion, not by time. This keeps a table from one to the other. */
export class Clock {
  private readonly ticks: { at: number; revision: bigint }[] = [];
  private oldestKept = 1n;

  constructor(private readonly client: KubeClient) {}

  async run(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      // A missed tick only makes the past that is looked at longer.
      await this.now(stopping).then(
        (revision) => this.note(revision, Date.now()),
        () => {},
      );
      await rest(TICK_MS, stopping);
    }
  }

  note(revision: bigint, at: number): void {
    // Restoring etcd takes revisions backwards.
    if (revision < (this.ticks.at(-1)?.revision ?? 0n)) {
      this.ticks.length = 0;
      this.oldestKept = 1n;
    }
    this.ticks.push({ at, revision });
    while (at - (this.ticks[1]?.at ?? at) >= RECENT_MS) this.ticks.shift();
  }

  async now(signal: AbortSignal): Promise<bigint> {
    return BigInt(await this.listNothing({}, signal));
  }

  /** Where the recent past begins, and the moments since then that are no earlier than `notBefore`. */
  async recentPast(notBefore: number, signal: AbortSignal): Promise<{ since: bigint; moments: bigint[] }> {
    const start = this.ticks.findLast(({ at }) => Date.now() - at >= RECENT_MS);
    const since = start?.revision ?? (await this.findOldestKept(signal));
    const later = this.ticks.filter(({ at, revision }) => revision > since && at >= notBefore);
    return { since, moments: later.map(({ revision }) => revision) };
  }

  /** For a replica that has only just started. etcd keeps five to ten minutes, which covers the recent past. */
  private async findOldestKept(signal: AbortSignal): Promise<bigint> {
    const isKept = (revision: bigint): Promise<boolean> =>
      this.listNothing({ resourceVersion: String(revision), resourceVersionMatch: 'Exact' }, signal).then(
        () => true,
        (error: unknown) => (hasStatus(error, 410) ? false : Promise.reject(error as Error)),
      );
    let gone = this.oldestKept;
    if (await isKept(gone)) return gone;
    let kept = await this.now(signal);
    while (kept - gone > 1n) {
      const middle = (gone + kept) / 2n;
      if (await isKept(middle)) kept = middle;
      else gone = middle;
    }
    return (this.oldestKept = kept);
  }

  /** No CRD has this name, so the list reads one key and gives only its resourceVersion. */
  private async listNothing(at: Record<string, string>, signal: AbortSignal): Promise<string> {
    const options = { query: { fieldSelector: 'metadata.name=none', ...at }, accept: METADATA_LIST, signal };
    const list = await this.client.request<{ metadata: { resourceVersion: string } }>(CRDS_PATH, options);
    return list.metadata.resourceVersion;
  }
}
