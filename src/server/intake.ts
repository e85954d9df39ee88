import type { ServerResponse } from 'node:http';
import { Turns } from '../util/turns.ts';

/** Smaller bodies are never held back: even the API server's 200 writes at once are then little memory. */
const LARGE_BODY_BYTES = 256 * 2 ** 10;
const MAX_LARGE_UPLOADS = 4;
/** An upload takes milliseconds. One that stalls loses its turn and goes on beside the others. */
const UPLOAD_TURN_MS = 1000;

/**
 * The more bytes waiting reviews hold, the less time another large one gets: first enough for a list that answers at
 * once, then too little for reviews to pile up. Its check goes on for a retry. Parsed, text takes three times the room.
 */
const CROWDS = [
  { heldBytes: 40 * 2 ** 20, timeoutMs: 250 },
  { heldBytes: 24 * 2 ** 20, timeoutMs: 1500 },
];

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
  private readonly uploads = new Turns(MAX_LARGE_UPLOADS, UPLOAD_TURN_MS);
  private heldBytes = 0;

  admit(bytes: number, response: ServerResponse): Ticket {
    const arrivedAt = performance.now();
    const isLarge = bytes > LARGE_BODY_BYTES;
    let endTurn: (() => void) | undefined;
    const takeTurn = async (): Promise<void> => {
      endTurn = await this.uploads.take();
      if (response.destroyed) endTurn();
      else response.once('close', endTurn);
    };
    return {
      turn: isLarge ? takeTurn() : undefined,
      run: async (timeoutMs, review) => {
        endTurn?.();
        const leftMs = Math.max(0, timeoutMs - (performance.now() - arrivedAt));
        const crowd = isLarge ? CROWDS.find(({ heldBytes }) => this.heldBytes > heldBytes) : undefined;
        this.heldBytes += bytes;
        try {
          return await review(Math.min(leftMs, crowd?.timeoutMs ?? Infinity));
        } finally {
          this.heldBytes -= bytes;
        }
      },
    };
  }
}
