import { setImmediate } from 'node:timers/promises';
import type { KubeObject } from '../../../crd/types.ts';
import type { KubeClient, WatchEvent } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';

export type Write = WatchEvent<KubeObject>;

/** The transport takes a longer silence for a broken connection. */
const WATCH_SECONDS = 60;
/** A watch cache that is starting asks for a second, and needs a few milliseconds. */
const FIRST_RETRY_MS = 10;
const MAX_BATCH = 200;
const BATCH_MS = 100;
const REFUSAL_WAIT_MS = 2000;

export function revisionOf({ metadata }: Pick<KubeObject, 'metadata'>): bigint {
  return BigInt(metadata.resourceVersion ?? 0);
}

/** One watch on a CRD's objects, read in batches. It shows them through the schema that they had when it opened. */
export class Writes {
  /** The API server closes it soon after the CRD changes or goes. */
  isClosed = false;
  private next: Promise<IteratorResult<Write, void>>;

  private constructor(
    private readonly events: AsyncGenerator<Write>,
    private readonly closer: AbortController,
    /** Of the last write that was read. */
    public position: bigint,
  ) {
    this.next = this.pull();
  }

  /** Resolves once the API server has accepted the watch. It begins with the first write after `from`. */
  static async open(client: KubeClient, path: string, from: bigint, signal: AbortSignal): Promise<Writes> {
    const closer = new AbortController();
    let onOpen = (): void => {};
    const opened = new Promise<void>((resolve) => (onOpen = resolve));
    const events = client.watch<KubeObject>(path, {
      query: { resourceVersion: String(from), timeoutSeconds: WATCH_SECONDS },
      exact: true,
      maxRetryWaitMs: FIRST_RETRY_MS,
      onOpen,
      signal: AbortSignal.any([signal, closer.signal]),
    });
    const writes = new Writes(events, closer, from);
    await Promise.race([opened, writes.next]);
    return writes;
  }

  /**
   * The earliest revision that a watch can begin at. The API server's cache starts when a CRD is first used after
   * a change, and holds a limited number of writes. It says how far back it reaches only in a refusal.
   */
  static async earliest(client: KubeClient, path: string, signal: AbortSignal): Promise<bigint> {
    const writes = await Writes.open(client, path, 1n, signal);
    try {
      await writes.read(REFUSAL_WAIT_MS);
      return 1n;
    } catch (error) {
      if (!hasStatus(error, 410)) throw error;
      return BigInt(/\((\d+)\)/.exec(error.message)?.[1] ?? 1);
    } finally {
      writes.close();
    }
  }

  /** The writes that are at hand. Empty if none comes within `waitMs`, or the watch is closed. */
  async read(waitMs: number): Promise<Write[]> {
    const batch: Write[] = [];
    let until = Infinity;
    while (!this.isClosed && batch.length < MAX_BATCH && performance.now() < until) {
      const result = await within(this.next, batch.length === 0 ? waitMs : Math.min(waitMs, BATCH_MS / 4));
      if (!result) break;
      if (result.done) {
        this.isClosed = true;
        break;
      }
      if (batch.length === 0) until = performance.now() + BATCH_MS;
      batch.push(result.value);
      this.position = revisionOf(result.value.object);
      this.next = this.pull();
    }
    return batch;
  }

  close(): void {
    this.isClosed = true;
    this.closer.abort();
    this.events.return(undefined).catch(() => {});
  }

  private pull(): Promise<IteratorResult<Write, void>> {
    const next = this.events.next();
    // A failure is thrown by the `read` that meets it.
    next.catch(() => {});
    return next;
  }
}

async function within<T>(work: Promise<T>, ms: number): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  // After a busy spell timers run before sockets are read, so those get one more turn.
  const silence = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(setImmediate(undefined)), ms);
  });
  try {
    return await Promise.race([work, silence]);
  } finally {
    clearTimeout(timer);
  }
}
