import type { ServerResponse } from 'node:http';
import { Limiter } from '../util/limiter.ts';

/** Smaller bodies are never held back: even the API server's 200 writes at once are then little memory. */
const LARGE_BODY_BYTES = 256 * 2 ** 10;
const MAX_LARGE_UPLOADS = 4;
/** An upload takes milliseconds. One that stalls loses its turn and goes on beside the others. */
const UPLOAD_TURN_MS = 1000;

/** Parsed, this much takes about three times the room, which fits the chart's memory limit. */
const MAX_HELD_BYTES = 32 * 2 ** 20;
/** Enough for a list that answers at once, and too short for reviews to pile up. */
const CROWDED_TIMEOUT_MS = 1500;

/** One review's way in. */
export interface Ticket {
  /** Resolves when its body may be read. */
  turn: Promise<void> | undefined;
  /** Runs the review with the time that is left of `timeoutMs`. */
  run: <T>(timeoutMs: number, review: (timeoutMs: number) => Promise<T>) => Promise<T>;
}

/**
 * Bounds the memory of a storm of large reviews, which the cap on scans does not: each holds two CRDs while it
 * waits. No review waits for another's verdict, so a safe change is never held up by a scan.
 */
export class Intake {
  private readonly uploads = new Limiter(MAX_LARGE_UPLOADS);
  private heldBytes = 0;

  admit(bytes: number, response: ServerResponse): Ticket {
    const arrivedAt = performance.now();
    const isLarge = bytes > LARGE_BODY_BYTES;
    let endTurn: (() => void) | undefined;
    const takeTurn = async (): Promise<void> => {
      const release = await this.uploads.acquire();
      const timer = setTimeout(() => endTurn?.(), response.destroyed ? 0 : UPLOAD_TURN_MS);
      response.once('close', () => endTurn?.());
      endTurn = () => {
        endTurn = undefined;
        clearTimeout(timer);
        release();
      };
    };
    return {
      turn: isLarge ? takeTurn() : undefined,
      run: async (timeoutMs, review) => {
        endTurn?.();
        const leftMs = Math.max(0, timeoutMs - (performance.now() - arrivedAt));
        const isCrowded = isLarge && this.heldBytes > MAX_HELD_BYTES;
        this.heldBytes += bytes;
        try {
          return await review(isCrowded ? Math.min(leftMs, CROWDED_TIMEOUT_MS) : leftMs);
        } finally {
          this.heldBytes -= bytes;
        }
      },
    };
  }
}
