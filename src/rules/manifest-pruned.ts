import type { Crd } from '../crd/types.ts';
import { findVersion, versionSlot } from '../crd/versions.ts';
import { formatPath, ITEMS, type Path, ROOT } from '../schema/path.ts';
import { fieldSlot, itemsSlot, type Slot } from '../schema/slot.ts';
import { isObject, own } from '../util/json.ts';
import type { Rule } from './types.ts';

/** Raised where manifests are in view: a request about a CRD does not show them. */
export const manifestPruned: Rule = {
  id: 'manifest-pruned',
  kind: 'notice',
  action: 'warn',
};

/** The topmost paths at which the API server drops a value of an object that is written in this version. */
export function prunedPaths(crd: Crd, versionName: string, object: unknown): Set<string> {
  const version = findVersion(crd, versionName);
  return new Set(version ? prunedBelow(versionSlot(crd, version), object, ROOT) : []);
}

function* prunedBelow(slot: Slot, value: unknown, parent: Path): Generator<string> {
  if (slot.unknownFields === 'kept-throughout') return;
  if (Array.isArray(value)) {
    const items = itemsSlot(slot);
    for (const item of value) yield* prunedBelow(items, item, { parent, step: ITEMS });
  } else if (isObject(value)) {
    for (const [name, member] of Object.entries(value)) {
      const below = fieldSlot(slot, name);
      // The keys of a map are the object's own data, which no finding may repeat.
      const step = !below || own(slot.schema.properties, name) ? name : { except: [] };
      if (below) yield* prunedBelow(below, member, { parent, step });
      else if (!isEmpty(member)) yield formatPath({ parent, step });
    }
  }
}

/** Templates and generators leave these behind, and nothing is lost with them. */
function isEmpty(value: unknown): boolean {
  return value == null || (typeof value === 'object' && Object.keys(value).length === 0);
}
