import { isDeepStrictEqual } from 'node:util';
import { rest } from '../../util/retry.ts';
import { DEFAULT_LIMITS, type Limits } from './storage/ledger.ts';
import { bytesOf } from './storage/room.ts';
import type { SecretWriter } from './storage/secret-writer.ts';

const LONGEST_REST_MS = 5 * 60_000;

/** Until the guard stops, removes what has expired, and keeps the limits where the commands find them. */
export async function keepUp(
  writer: SecretWriter,
  limits: Limits,
  { onBytes, onError }: { onBytes: (bytes: number) => void; onError: (error: unknown) => void },
  stopping: AbortSignal,
): Promise<void> {
  while (!stopping.aborted) {
    try {
      const stored = await writer.ledger.read(stopping).catch(() => undefined);
      // A write also replaces a ledger that is damaged.
      if (stopping.aborted) return;
      if (!stored || !isDeepStrictEqual(stored.limits ?? DEFAULT_LIMITS, limits))
        await writer.ledger.update(() => {});
      onBytes(bytesOf((await writer.sweep()).snapshots));
    } catch (error) {
      onError(error);
    }
    await rest(Math.min(LONGEST_REST_MS, limits.retentionMs / 2), stopping);
  }
}
