import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Polls until `check` neither throws nor returns `false`, and returns what it returned.
 * `undefined` counts as success, so that a block of assertions can be polled.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 30_000, intervalMs = 100 } = {},
): Promise<Exclude<T, false>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      const value = await check();
      if (value !== false) return value as Exclude<T, false>;
      throw new Error(`still false after ${timeoutMs} ms: ${check.toString()}`);
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await sleep(intervalMs);
  }
}
