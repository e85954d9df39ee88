// What is known of the versions that a CRD stored objects in and no longer does.
import { own } from '../util/json.ts';
import { entriesOwning, lastStamp, ownersOf } from './managed-fields.ts';
import type { Crd, ObjectMeta } from './types.ts';
import { storageVersion, storedVersions } from './versions.ts';

/**
 * How long after a switch of the storage version a write may still be encoded in the old one. The API server
 * swaps its storage within milliseconds, but it holds a create on a new CRD for 2 s with the old one in hand.
 */
export const SETTLE_MS = 2500;

/** The API server gives up on a write after 34 s, however long webhooks hold it. Stamps are rounded down by up to 1 s. */
export const LONGEST_WRITE_MS = 35_000;

/** The field manager of `migrate`'s trim. */
export const MIGRATE_MANAGER = 'crd-guard-migrate';

export const RETIREMENT_CAUSES = ['switch', 'rollback', 'unknown'] as const;

/** More late writes than this are not kept one by one. */
export const MAX_LATE_WRITES = 20;

/** What proves that an object is not stored in an old version. */
export interface Mark {
  /** A resourceVersion from after the switch. No object with a higher one is stored in the version, but the late. */
  watermark?: string;
  /** The API server's time at the switch, until `late` is known. While it is set, the watermark proves nothing. */
  seenAt?: number;
  /** The resourceVersions of writes that may have begun before the switch, and landed above the watermark. */
  late?: string[];
}

/** An unbroken run of generations, up to its record's, in which a stored version was not the storage version. */
export interface Retirement extends Mark {
  /** The first generation of the run that was seen. */
  since: number;
  /** `unknown` when the run may have begun before it was first seen. */
  cause: (typeof RETIREMENT_CAUSES)[number];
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

/** Whether another tool than `migrate` may have taken a version off the list with objects still stored in it. */
export function wasTrimmedByOthers({ metadata }: Crd): boolean {
  const trimmers = ownersOf(metadata, 'status', 'storedVersions');
  return !metadata.managedFields || trimmers.some((name) => name !== MIGRATE_MANAGER);
}

/** The retired versions, and any that such a trim may have left objects in. */
export function possiblyStoredVersions(crd: Crd): string[] {
  return wasTrimmedByOthers(crd)
    ? crd.spec.versions.filter(({ storage }) => !storage).map(({ name }) => name)
    : retiredVersions(crd);
}

/** The API server's time by which the last switch of the storage version was surely stored, if the CRD shows it. */
export function switchedBy(metadata: ObjectMeta): number | undefined {
  const stamp = lastStamp(entriesOwning(metadata, 'spec', 'versions'));
  return stamp === undefined ? undefined : stamp + LONGEST_WRITE_MS;
}

/** The stamps of a trim by another tool and of the switch, if a write from before the one could outlast the other. */
export function earlyTrim({ metadata }: Crd): { stamp: number; switchStamp: number } | undefined {
  const trims = entriesOwning(metadata, 'status', 'storedVersions');
  const stamp = lastStamp(trims.filter(({ manager }) => manager !== MIGRATE_MANAGER));
  const switchStamp = lastStamp(entriesOwning(metadata, 'spec', 'versions'));
  if (stamp === undefined || switchStamp === undefined) return undefined;
  return stamp >= switchStamp && stamp < switchStamp + 2 * LONGEST_WRITE_MS
    ? { stamp, switchStamp }
    : undefined;
}

/** Whether the write that gave an object this resourceVersion may be a late one. A full list stands for all below it. */
export function isLateWrite({ watermark, late = [] }: Mark, resourceVersion = ''): boolean {
  const isBelowList = late.length >= MAX_LATE_WRITES && isLater(late[0], resourceVersion);
  return late.includes(resourceVersion) || (isBelowList && isLater(resourceVersion, watermark));
}

export function isProven(mark: Mark, resourceVersion: string | undefined): boolean {
  return (
    mark.seenAt === undefined &&
    isLater(resourceVersion, mark.watermark) &&
    !isLateWrite(mark, resourceVersion)
  );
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
  const { watermark, seenAt, late } = betterMark(one, other);
  return { since: first.since, cause: first.cause, watermark, seenAt, late };
}

/** The lower watermark proves more, and then the one whose late writes are known. Every replica picks the same. */
function betterMark(one: Mark, other: Mark): Mark {
  if (one.watermark !== other.watermark)
    return one.watermark === undefined || isLater(one.watermark, other.watermark) ? other : one;
  const rank = ({ seenAt, late = [] }: Mark): string => `${seenAt ?? 0} ${late.join()}`;
  return rank(one) <= rank(other) ? one : other;
}

/** Whether a run's watermark or cause may depend on generations between the two records. */
export function hasGap(older: StorageRecord, newer: StorageRecord): boolean {
  return Object.values(newer.retired).some(({ since }) => since > older.generation + 1);
}
