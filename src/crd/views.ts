import { compareSchemas } from '../schema/compare.ts';
import { formatPath, isWithin, type Path } from '../schema/path.ts';
import type { Crd } from './types.ts';
import { convertsByWebhook, findVersion, storageVersion, storedVersions, versionSlot } from './versions.ts';

interface View {
  name: string;
  /** Where reading through this version prunes. */
  hidden: string[];
}

/** Each costs a comparison of two schemas, and a request can serve thousands of versions. */
const MAX_STAND_INS = 8;

/** Tells which served version shows a path as a given version has it: that one, or another with no conversion. */
export function createViews(crd: Crd): (version: string, path: Path) => string | undefined {
  const standIns = new Map<string, View[]>();
  return (name, path) => {
    const version = findVersion(crd, name);
    if (version?.served) return name;
    if (!version || convertsByWebhook(crd)) return undefined;
    const views =
      standIns.get(name) ??
      crd.spec.versions
        .filter(({ served }) => served)
        .slice(0, MAX_STAND_INS)
        .map((other): View => {
          const { removed, changed } = compareSchemas(versionSlot(crd, version), versionSlot(crd, other));
          const pruned = [...removed, ...changed.filter((place) => place.prunesAllBut)];
          return { name: other.name, hidden: pruned.map(formatPath) };
        });
    standIns.set(name, views);
    const wanted = formatPath(path);
    return views.find(
      ({ hidden }) => !hidden.some((gone) => isWithin(wanted, gone) || isWithin(gone, wanted)),
    )?.name;
  };
}

/**
 * The version to read objects in, to tell what `version` will show after an update. With no conversion, reading
 * through it today would hide the stored fields that it is about to declare.
 */
export function fullestView(before: Crd, after: Crd, version: string): string {
  const storage = storageVersion(before);
  const showsAll = storage?.served && storedVersions(before).length === 1;
  return showsAll && !convertsByWebhook(before) && !convertsByWebhook(after) ? storage.name : version;
}
