import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { hasStatus } from './errors.ts';

const RETRY_MS = 1000;
const CONFLICT_RETRY_MS = 50;
const PASS_LIMIT_MS = 30_000;

/** Until the process ends, runs one `pass` at a time: when woken, and at an interval. */
export class Reconciler {
  private woken = new AbortController();
  private lastProblem: Error | undefined;

  constructor(
    private readonly log: Logger,
    /** Completes "cannot ...". */
    private readonly job: string,
    private readonly pass: (signal: AbortSignal) => Promise<void>,
  ) {}

  /** Resolves once the first pass has succeeded or failed. */
  start(intervalMs: number): Promise<void> {
    return new Promise((onPass) => void this.loop(intervalMs, onPass));
  }

  wake(): void {
    this.woken.abort();
  }

  /** Whether the last pass failed for a reason that waiting does not cure. */
  isRefused(): boolean {
    return hasStatus(this.lastProblem, 403, 404);
  }

  private async loop(intervalMs: number, onPass: () => void): Promise<void> {
    for (;;) {
      this.woken = new AbortController();
      let delayMs = intervalMs;
      try {
        await this.pass(AbortSignal.timeout(PASS_LIMIT_MS));
        if (this.lastProblem) this.log.info(`can ${this.job} again`);
        this.lastProblem = undefined;
      } catch (error) {
        if (hasStatus(error, 409)) {
          // Another replica wrote first, most likely the same thing.
          await sleep(Math.random() * CONFLICT_RETRY_MS);
          continue;
        }
        const { message } = error as Error;
        if (message !== this.lastProblem?.message) this.log.error(`cannot ${this.job}: ${message}`);
        this.lastProblem = error as Error;
        delayMs = Math.min(intervalMs, RETRY_MS);
      }
      onPass();
      await sleep(delayMs, undefined, { signal: this.woken.signal }).catch(() => {});
    }
  }
}
