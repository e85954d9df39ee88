// A field that leaves the schema stays in etcd until the object's next write, and so does its name in managedFields.
// That name is the only sign of it that the API gives.
import { formatPath, ITEMS, type Path, ROOT } from '../schema/path.ts';
import { fieldSlot, itemsSlot, type Slot } from '../schema/slot.ts';
import { isObject, own } from '../util/json.ts';
import type { Crd, ObjectMeta } from './types.ts';
import { convertsByWebhook, versionSlot } from './versions.ts';

/**
 * Gives the paths that an object's managedFields name and that no version can show. A name that no version declares
 * may have been the key of a map, so with `declaredOnly` it becomes `*`.
 */
export function createHiddenFieldFinder(
  crd: Crd,
  { declaredOnly = false } = {},
): (metadata: ObjectMeta) => string[] {
  // A webhook may show an unserved version's field under another name.
  const roots = crd.spec.versions
    .filter(({ served }) => served || convertsByWebhook(crd))
    .map((version) => versionSlot(crd, version));
  return ({ managedFields = [] }) => {
    const hidden = new Set<string>();
    for (const entry of managedFields)
      collect((entry as { fieldsV1?: unknown }).fieldsV1, roots, ROOT, hidden, declaredOnly);
    return [...hidden];
  };
}

/** In a field set, `f:NAME` is a field, `.` the value itself, and any other key an item of a list. */
function collect(
  fields: unknown,
  slots: Slot[],
  parent: Path,
  hidden: Set<string>,
  declaredOnly: boolean,
): void {
  if (!isObject(fields)) return;
  for (const [key, below] of Object.entries(fields)) {
    if (key === '.' || (parent === ROOT && key === 'f:metadata')) continue;
    const step = key.startsWith('f:') ? key.slice(2) : ITEMS;
    const keeping = slots.flatMap((slot) =>
      step === ITEMS ? itemsSlot(slot) : (fieldSlot(slot, step) ?? []),
    );
    // The keys of a map are an object's data, which a path must not quote.
    const isMapKey = step !== ITEMS && slots.every(({ schema }) => schema.additionalProperties);
    const isWithheld =
      declaredOnly && step !== ITEMS && !slots.some(({ schema }) => own(schema.properties, step));
    const path: Path = { parent, step: isMapKey || isWithheld ? { except: [] } : step };
    if (keeping.length === 0) hidden.add(formatPath(path));
    else collect(below, keeping, path, hidden, declaredOnly);
  }
}
