import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 5;

/** Breaks long synchronous work into slices, so that other reviews and the deadline get their turn. */
export class Pacer {
  private sliceEnd = performance.now() + SLICE_MS;

  constructor(private readonly signal: AbortSignal | undefined) {}

  isDue(): boolean {
    return performance.now() > this.sliceEnd;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.signal?.throwIfAborted();
    this.sliceEnd = performance.now() + SLICE_MS;
  }
}
