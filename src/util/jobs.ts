import { setMaxListeners } from 'node:events';
import { unlessAborted } from './abort.ts';

interface Entry<T> {
  job: T;
  ender: AbortController;
  idleTimer: NodeJS.Timeout;
}

/** Work that outlives the request that began it. Requests with the same key share one job. */
export class Jobs<T> {
  private readonly entries = new Map<string, Entry<T>>();

  /** A job ends when nobody has joined it for `idleMs`. */
  constructor(private readonly idleMs: number) {}

  /** The job with this key, which `start` makes if there is none. Its signal tells it to end. */
  join(key: string, start: (signal: AbortSignal) => T): T {
    let entry = this.entries.get(key);
    if (!entry) {
      const ender = new AbortController();
      setMaxListeners(0, ender.signal);
      const idleTimer = setTimeout(() => this.end(key), this.idleMs).unref();
      entry = { job: start(ender.signal), ender, idleTimer };
    }
    entry.idleTimer.refresh();
    this.entries.delete(key);
    this.entries.set(key, entry);
    return entry.job;
  }

  /** Given a `job`, it leaves alone one that has taken its place. */
  end(key: string, job?: T): void {
    const entry = this.entries.get(key);
    if (!entry || (job && job !== entry.job)) return;
    this.entries.delete(key);
    clearTimeout(entry.idleTimer);
    entry.ender.abort();
  }

  endAll(applies = (_job: T): boolean => true): void {
    for (const [key, { job }] of this.entries) if (applies(job)) this.end(key);
  }

  /** The one that was joined longest ago comes first. */
  all(): T[] {
    return Array.from(this.entries.values(), ({ job }) => job);
  }
}

/** Waits for work until a deadline, and tells which came first. The work goes on either way. */
export async function endsInTime(
  work: Promise<unknown>,
  deadline: AbortSignal | undefined,
): Promise<boolean> {
  try {
    await (deadline ? unlessAborted(work, deadline) : work);
    return true;
  } catch (error) {
    if (deadline?.aborted) return false;
    throw error;
  }
}
