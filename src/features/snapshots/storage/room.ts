// Which snapshots must stay and which must go. All of it is pure.
import { DEFAULT_LIMITS, type LedgerState, type SegmentRecord, type SnapshotRecord } from './ledger.ts';

/** One younger than this is never evicted to make room. */
export const PROTECTED_MS = 86_400_000;
/** Far longer than filling one part takes. */
const ABANDONED_MS = 3_600_000;
/** The ledger is a ConfigMap, which holds 1 MiB. Those that are evicted after a write need room in it too. */
const LEDGER_BYTES = 800_000;
const LEDGER_SLACK_BYTES = 100_000;

export function bytesOf(records: SnapshotRecord[]): number {
  return records
    .flatMap(({ segments }) => Object.values(segments))
    .reduce((sum, { bytes }) => sum + bytes, 0);
}

/**
 * Whether more bytes fit once all that may be evicted is gone. Eviction follows the write, so that a snapshot that
 * turns out too large has not cost the older ones their place.
 */
export function hasRoom(state: LedgerState, bytes: number, now: number): boolean {
  const { maxBytes, retentionMs } = state.limits ?? DEFAULT_LIMITS;
  const kept = state.snapshots.filter(({ usedAt }) => now - usedAt < Math.min(PROTECTED_MS, retentionMs));
  return (
    bytesOf(kept) + bytes <= maxBytes &&
    sizeInLedger(kept) <= LEDGER_BYTES &&
    sizeInLedger(state.snapshots) <= LEDGER_BYTES + LEDGER_SLACK_BYTES
  );
}

/** The expired ones, and then the oldest until the rest fit. */
export function toEvict(state: LedgerState, now: number): SnapshotRecord[] {
  const { maxBytes, retentionMs } = state.limits ?? DEFAULT_LIMITS;
  let bytes = bytesOf(state.snapshots);
  let size = sizeInLedger(state.snapshots);
  return state.snapshots
    .toSorted((a, b) => a.usedAt - b.usedAt)
    .filter((record) => {
      const age = now - record.usedAt;
      const isOver = bytes > maxBytes || size > LEDGER_BYTES;
      if (age < retentionMs && !(isOver && age >= PROTECTED_MS)) return false;
      bytes -= bytesOf([record]);
      size -= sizeInLedger([record]);
      return true;
    });
}

/** Its writer died before the seal, so no reply ever named it. */
export function isAbandoned({ writingAt }: SegmentRecord, now: number): boolean {
  return writingAt !== undefined && now - writingAt > ABANDONED_MS;
}

function sizeInLedger(records: SnapshotRecord[]): number {
  return Buffer.byteLength(JSON.stringify(records));
}
