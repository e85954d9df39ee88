// What is known of the versions that a CRD stored objects in and no longer does.
import { own } from '../util/json.ts';
import { ownersOf } from './managed-fields.ts';
import type { Crd, ObjectMeta } from './types.ts';
import { storageVersion, storedVersions } from './versions.ts';

/**
 * How long after a switch of the storage version a write may still be encoded in the old one. The API server
 * swaps its storage within milliseconds, but it holds a create on a new CRD for 2 s with the old one in hand.
 */
export const SETTLE_MS = 2500;

export const RETIREMENT_CAUSES = ['switch', 'rollback', 'unknown'] as const;

/** An unbroken run of generations, up to its record's, in which a stored version was not the storage version. */
export interface Retirement {
  /** The first generation of the run that was seen. */
  since: number;
  /** `unknown` when the run may have begun before it was first seen. */
  cause: (typeof RETIREMENT_CAUSES)[number];
  /** A resourceVersion from within the run. No object with a higher one is stored in the version. */
  watermark?: string;
}

/** One CRD at one moment. A record stays true of that moment, so an outdated one is harmless. */
export interface StorageRecord {
  name: string;
  generation: number;
  resourceVersion: string;
  /** Empty when only the metadata was read. */
  storage: string;
  retired: Record<string, Retirement>;
}

/** The stored versions but for the storage version. */
export function retiredVersions(crd: Crd): string[] {
  return storedVersions(crd).slice(1);
}

export function recordOf(crd: Crd): StorageRecord {
  const { name, generation = 0, resourceVersion = '' } = crd.metadata;
  const retired = Object.fromEntries(
    retiredVersions(crd).map((version): [string, Retirement] => [
      version,
      { since: generation, cause: 'unknown' },
    ]),
  );
  return { name, generation, resourceVersion, storage: storageVersion(crd)?.name ?? '', retired };
}

/** The record of a CRD whose metadata alone shows that it has only ever had one stored version. */
export function recordOfUnedited(metadata: ObjectMeta): StorageRecord | undefined {
  const { name, generation, resourceVersion = '', managedFields } = metadata;
  const isUnedited =
    generation === 1 && managedFields && ownersOf(metadata, 'status', 'storedVersions').length === 0;
  return isUnedited ? { name, generation, resourceVersion, storage: '', retired: {} } : undefined;
}

/** resourceVersions outgrow a double. One that is no number is neither earlier nor later than any. */
export function isLater(one: string | undefined, other: string | undefined): boolean {
  const isNumber = (text = ''): boolean => /^\d+$/.test(text);
  return isNumber(one) && isNumber(other) && BigInt(one ?? 0) > BigInt(other ?? 0);
}

function inOrder(one: StorageRecord, other: StorageRecord): [StorageRecord, StorageRecord] {
  const isAhead =
    one.generation - other.generation || Number(isLater(one.resourceVersion, other.resourceVersion));
  return isAhead > 0 ? [other, one] : [one, other];
}

/**
 * All that two records of one CRD show together. A watermark carries over only when no generation between them
 * is unaccounted for, since in that one the version may have been the storage version again.
 */
export function combine(one: StorageRecord, other: StorageRecord): StorageRecord {
  const [older, newer] = inOrder(one, other);
  const retired = Object.entries(newer.retired).map(([version, run]): [string, Retirement] => {
    if (run.since > older.generation + 1) return [version, run];
    const earlier = own(older.retired, version);
    if (earlier) return [version, joinRuns(earlier, run)];
    const wasStorage = older.storage === version || older.storage === '';
    if (!wasStorage || run.cause !== 'unknown') return [version, run];
    return [version, { ...run, cause: own(older.retired, newer.storage) ? 'rollback' : 'switch' }];
  });
  return { ...newer, retired: Object.fromEntries(retired) };
}

function joinRuns(one: Retirement, other: Retirement): Retirement {
  const first = (one.since - other.since || Number(one.cause === 'unknown')) > 0 ? other : one;
  const watermark = isLater(one.watermark, other.watermark)
    ? other.watermark
    : (one.watermark ?? other.watermark);
  return { ...first, watermark };
}

/** Whether a run's watermark or cause may depend on generations between the two records. */
export function hasGap(older: StorageRecord, newer: StorageRecord): boolean {
  return Object.values(newer.retired).some(({ since }) => since > older.generation + 1);
}
