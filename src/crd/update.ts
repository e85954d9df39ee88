import { compareSchemas, type SchemaDiff } from '../schema/compare.ts';
import type { Path } from '../schema/path.ts';
import { slotAt } from '../schema/slot.ts';
import { type Crossings, newCrossings } from './crossings.ts';
import type { Crd, CrdVersion } from './types.ts';
import { findVersion, storageVersion, storedVersions, versionSlot } from './versions.ts';

/** A version that both CRDs have, and that objects are stored in or pass through. */
export interface VersionUpdate extends SchemaDiff {
  name: string;
  before: CrdVersion;
  after: CrdVersion;
}

export interface CrdUpdate extends Crossings {
  before: Crd;
  after: Crd;
  versions: VersionUpdate[];
}

export function compareCrds(before: Crd, after: Crd): CrdUpdate {
  const stored = storedVersions(before);
  const versions = before.spec.versions.flatMap((old): VersionUpdate[] => {
    const next = findVersion(after, old.name);
    if (!next || !(stored.includes(old.name) || (old.served && (next.served || next.storage)))) return [];
    const diff = compareSchemas(versionSlot(before, old), versionSlot(after, next));
    return [{ name: old.name, before: old, after: next, ...diff }];
  });
  const storage = storageVersion(before);
  const isStored = (path: Path): boolean => Boolean(storage && slotAt(versionSlot(before, storage), path));
  const gainers = versions
    .filter((one) => one.after.served && one.before !== storage && one.added.some(isStored))
    .map(({ name }) => name);
  return { before, after, versions, ...newCrossings(before, after, new Set(gainers)) };
}
