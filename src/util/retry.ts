import { setTimeout as sleep } from 'node:timers/promises';

/** How many milliseconds to wait after this many failures in a row, or `undefined` to give up. */
export type RetryDelay = (error: unknown, failures: number) => number | undefined;

/** Runs `attempt` until it succeeds. Throws its last error when `delayAfter` gives up or the signal ends it. */
export async function retry<T>(
  attempt: () => Promise<T>,
  delayAfter: RetryDelay,
  signal?: AbortSignal,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      const delayMs = signal?.aborted ? undefined : delayAfter(error, failures);
      if (delayMs === undefined) throw error;
      await sleep(delayMs, undefined, { signal });
    }
  }
}

/** A delay that starts at `firstMs` and doubles with each failure. */
export function backoff(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs);
}

/** Asks until the answer is yes or the time is over, and gives the last answer. */
export async function waitUntil(
  isDone: () => boolean | Promise<boolean>,
  { everyMs, forMs = Infinity, signal }: { everyMs: number; forMs?: number; signal?: AbortSignal },
): Promise<boolean> {
  const end = performance.now() + forMs;
  while (!(await isDone())) {
    if (performance.now() >= end) return false;
    await sleep(everyMs, undefined, { signal });
  }
  return true;
}

/** Waits, and returns early without an error when the signal ends. */
export function rest(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}
