import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from './retry.ts';

/** Something that happened `count` times between two instants, in milliseconds since the epoch. */
export interface Repeated<T> {
  value: T;
  count: number;
  first: number;
  last: number;
}

export interface BatchOptions<T> {
  /** The least time between two writes. The first write after a quiet spell starts at once. */
  gapMs: number;
  /** How much may wait in memory while writes fail, in the units of `weigh`. */
  capacity: number;
  weigh?: (value: T) => number;
  /** Removes from `records` what it has dealt with, if it can fail halfway. The rest is tried again. */
  write: (records: Map<string, Repeated<T>>) => Promise<void>;
  onError: (error: unknown) => void;
}

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;
/** Well within the 30 s that a pod is given to end. */
const STOP_LIMIT_MS = 5000;

/** Counts repeats in memory and writes them in the background, so that no review waits for the cluster. */
export class Batch<T> {
  private waiting = new Map<string, Repeated<T>>();
  private weight = 0;
  private timer: NodeJS.Timeout | undefined;
  private dueAt = Infinity;
  private writing: Promise<void> | undefined;
  private wroteAt = -Infinity;
  private failures = 0;
  private isStopped = false;

  constructor(private readonly options: BatchOptions<T>) {}

  /** `make` is called only when nothing waits under this key. */
  add(key: string, make: () => T): void {
    const now = Date.now();
    const record = this.waiting.get(key);
    if (record) Object.assign(record, { count: record.count + 1, last: now });
    else this.enqueue(key, { value: make(), count: 1, first: now, last: now });
    this.schedule(this.wroteAt + this.options.gapMs - performance.now());
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    const drain = async (): Promise<void> => {
      await this.writing;
      await this.flush();
    };
    await Promise.race([drain(), sleep(STOP_LIMIT_MS, undefined, { ref: false })]);
  }

  private enqueue(key: string, record: Repeated<T>): void {
    const newer = this.waiting.get(key);
    if (newer) {
      Object.assign(newer, { count: newer.count + record.count, first: record.first });
    } else if (this.weight >= this.options.capacity) {
      this.options.onError(new Error('too much is waiting to be written, so a record was dropped'));
    } else {
      this.weight += this.options.weigh?.(record.value) ?? 1;
      this.waiting.set(key, record);
    }
  }

  private schedule(delayMs: number): void {
    const wait = Math.max(0, delayMs);
    if (this.writing || this.isStopped || this.dueAt <= performance.now() + wait) return;
    clearTimeout(this.timer);
    this.dueAt = performance.now() + wait;
    this.timer = setTimeout(() => {
      this.dueAt = Infinity;
      this.writing = this.flush().then(() => {
        this.writing = undefined;
        this.wroteAt = performance.now();
        if (this.waiting.size > 0)
          this.schedule(
            this.failures > 0 ? backoff(this.failures, FIRST_RETRY_MS, LAST_RETRY_MS) : this.options.gapMs,
          );
      });
    }, wait).unref();
  }

  private async flush(): Promise<void> {
    const records = this.waiting;
    if (records.size === 0) return;
    this.waiting = new Map();
    this.weight = 0;
    try {
      await this.options.write(records);
      this.failures = 0;
    } catch (error) {
      this.options.onError(error);
      this.failures++;
      for (const [key, record] of records) this.enqueue(key, record);
    }
  }
}
