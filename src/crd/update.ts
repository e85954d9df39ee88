import { compareSchemas, type SchemaDiff } from '../schema/compare.ts';
import { rootSlot, type Slot } from '../schema/slot.ts';
import type { Crd, CrdVersion } from './types.ts';
import { findVersion, storedVersions } from './versions.ts';

/** A version that both CRDs have, and that objects are stored in or pass through. */
export interface VersionUpdate extends SchemaDiff {
  name: string;
  before: CrdVersion;
  after: CrdVersion;
}

export interface CrdUpdate {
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
  return { before, after, versions };
}

export function versionSlot(crd: Crd, version: CrdVersion): Slot {
  return rootSlot(version.schema?.openAPIV3Schema, crd.spec.preserveUnknownFields === true);
}
