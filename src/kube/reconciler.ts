import { addAbortListener } from 'node:events';
import { rest } from '../util/retry.ts';
import { hasStatus } from './errors.ts';
import type { Running } from './follow.ts';

const RETRY_MS = 1000;
const CONFLICT_RETRY_MS = 50;
const PASS_LIMIT_MS = 30_000;

/** Until the guard stops, runs one `pass` at a time: when woken, and at an interval. */
export class Reconciler {
  private woken = new AbortController();
  private lastProblem: Error | undefined;

  constructor(
    private readonly running: Pick<Running, 'log' | 'stopping'>,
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
    const { log, stopping } = this.running;
    stopping.addEventListener('abort', () => this.wake());
    while (!stopping.aborted) {
      this.woken = new AbortController();
      let delayMs = intervalMs;
      try {
        await this.runPass();
        if (this.lastProblem) log.info(`can ${this.job} again`);
        this.lastProblem = undefined;
      } catch (error) {
        if (stopping.aborted) break;
        if (hasStatus(error, 409)) {
          // Another replica wrote first, most likely the same thing.
          await rest(Math.random() * CONFLICT_RETRY_MS, stopping);
          continue;
        }
        const { message } = error as Error;
        if (message !== this.lastProblem?.message) log.error(`cannot ${this.job}: ${message}`);
        this.lastProblem = error as Error;
        delayMs = Math.min(intervalMs, RETRY_MS);
      }
      onPass();
      await rest(delayMs, this.woken.signal);
    }
    onPass();
  }

  private async runPass(): Promise<void> {
    const ending = new AbortController();
    const timer = setTimeout(() => ending.abort(new Error('time ran out')), PASS_LIMIT_MS);
    const listener = addAbortListener(this.running.stopping, () => ending.abort());
    try {
      await this.pass(ending.signal);
    } finally {
      clearTimeout(timer);
      listener[Symbol.dispose]();
    }
  }
}
