// What was saved for an earlier try of the same change, by this replica or another.
import { rest } from '../../../util/retry.ts';
import type { Ledger, LedgerState, SnapshotRecord } from '../storage/ledger.ts';
import { FIRST_SEGMENT } from '../storage/part.ts';
import { bytesOf, PROTECTED_MS } from '../storage/room.ts';
import type { SecretWriter } from '../storage/secret-writer.ts';
import type { ChangeToSave } from './subject.ts';

/** Longer than Helm's hooks take. Joining an older snapshot would bring back what was since removed on purpose. */
const RETRY_WINDOW_MS = 15 * 60_000;
const HEARTBEAT_MS = 2000;
/** A replica that is silent for this long has died. */
const SILENCE_MS = 6000;
const POLL_MS = 200;
const MAX_SEGMENTS = 30;
const MAX_GROWTH = 3;
const MIN_GROWTH_BYTES = 2 ** 20;

/** The snapshot that a retry adds to. Waits while another replica is still writing it. */
export async function findEarlier(
  writer: SecretWriter,
  { key, fate }: ChangeToSave,
  signal: AbortSignal,
): Promise<SnapshotRecord | undefined> {
  let state = await writer.ledger.read(signal);
  while (isBeingSaved(state, key)) {
    await rest(POLL_MS, signal);
    state = await writer.ledger.read(signal);
  }
  const now = Date.now();
  const record = state.snapshots.findLast((record) => record.key === key);
  if (!record || now - Date.parse(record.origin.time) >= PROTECTED_MS) return undefined;
  // The garbage collector retries a denied deletion for ever, with long waits in between.
  if (fate !== 'denied' && now - record.usedAt >= RETRY_WINDOW_MS) return undefined;
  const isBroken = Object.values(record.segments).some(({ writingAt = now }) => now - writingAt > SILENCE_MS);
  return !isBroken && (await writer.exists(record, signal)) ? record : undefined;
}

/** Whether a denied deletion has added so much already that busy objects would fill the store. */
export function isOvergrown(record: SnapshotRecord): boolean {
  const first = record.segments[FIRST_SEGMENT]?.bytes ?? 0;
  const isLarge = bytesOf([record]) > first * MAX_GROWTH + MIN_GROWTH_BYTES;
  return isLarge || Object.keys(record.segments).length > MAX_SEGMENTS;
}

/**
 * Until `work` ends, tells the other replicas not to save the same objects again. It begins only once `hasTurn`,
 * since work that waits for a claim would otherwise wait for its own.
 */
export async function claimWhile(
  ledger: Ledger,
  key: string,
  work: Promise<unknown>,
  hasTurn: () => boolean,
): Promise<void> {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  work.then(end, end);
  const mark = (at: number | undefined): Promise<void> =>
    ledger.update((state) => {
      const others = Object.entries(state.saving ?? {}).filter(
        ([other]) => other !== key && isBeingSaved(state, other),
      );
      state.saving = Object.fromEntries(at ? [...others, [key, at]] : others);
    });
  while (!ended.signal.aborted && !hasTurn()) await rest(POLL_MS, ended.signal);
  if (ended.signal.aborted) return;
  while (!ended.signal.aborted) {
    await mark(Date.now());
    await rest(HEARTBEAT_MS, ended.signal);
  }
  await mark(undefined);
}

function isBeingSaved({ saving }: LedgerState, key: string): boolean {
  return Date.now() - (saving?.[key] ?? 0) < SILENCE_MS;
}
