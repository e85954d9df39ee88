import { keywordsDiffer } from './keywords.ts';
import { ITEMS, type Path, type PathStep } from './path.ts';
import { fieldSlot, impliedFields, itemsSlot, otherFieldsSlot, type Slot } from './slot.ts';
import { admits, FREE_FORM } from './value-types.ts';

/** A place that both schemas keep. */
export interface Place extends Path {
  readonly parent: Place | undefined;
  readonly before: Slot;
  readonly after: Slot;
  /** A new default, here or below, adds content to existing objects, which even unchanged constraints then see. */
  gainsDefault: boolean;
  /** Set when undeclared fields were kept here and are now pruned: the fields that are judged by name instead. */
  prunesAllBut: readonly string[] | undefined;
}

/** The top of a declared subtree that is now pruned. */
export interface Removal extends Path {
  readonly parent: Place;
  readonly before: Slot;
}

export interface SchemaDiff {
  removed: Removal[];
  /** The places whose keywords, defaults or treatment of undeclared fields differ. */
  changed: Place[];
  /** The top of each subtree that was pruned and is now kept. */
  added: Path[];
}

/** Twice what the largest request can declare. Only a map's schema, held against many new fields, gets here. */
const MAX_PLACES = 400_000;

const NO_NAMES: readonly string[] = [];

/** Walks two schemas together, visiting each node once. It keeps its own queue, so depth is no limit. */
export function compareSchemas(before: Slot, after: Slot): SchemaDiff {
  const removed: Removal[] = [];
  const added: Path[] = [];
  const places: Place[] = [newPlace(undefined, '', before, after)];

  const pair = (parent: Place, step: PathStep, from: Slot | undefined, to: Slot | undefined): void => {
    if (to?.schema.default != null && from?.schema.default == null) markGainedDefault(parent);
    if (!from) {
      if (to) added.push({ parent, step });
    } else if (!to) removed.push({ parent, step, before: from });
    else if (!staysUntouched(from, to)) places.push(newPlace(parent, step, from, to));
  };

  for (const place of places) {
    if (places.length + removed.length + added.length > MAX_PLACES)
      throw new Error(`its schemas have more than ${MAX_PLACES} places to compare`);
    const { before, after } = place;
    if (admits(before.schema, 'object')) {
      const names = fieldNames(before, after);
      for (const name of names) pair(place, name, fieldSlot(before, name), fieldSlot(after, name));

      const others = otherFieldsSlot(before);
      const othersAfter = otherFieldsSlot(after);
      if (others?.schema === FREE_FORM && !othersAfter) {
        // Where objects are no longer admitted at all, the change of type is the finding.
        if (admits(after.schema, 'object')) place.prunesAllBut = names;
      } else if (others) {
        pair(place, { except: names }, others, othersAfter);
      } else if (othersAfter) {
        added.push({ parent: place, step: { except: names } });
      }
    }
    if ((before.schema.items || after.schema.items) && admits(before.schema, 'array')) {
      pair(place, ITEMS, itemsSlot(before), itemsSlot(after));
    }
  }

  const changed = places.filter(
    (place) =>
      place.gainsDefault || place.prunesAllBut || keywordsDiffer(place.before.schema, place.after.schema),
  );
  return { removed, changed, added };
}

function newPlace(parent: Place | undefined, step: PathStep, before: Slot, after: Slot): Place {
  return { parent, step, before, after, gainsDefault: false, prunesAllBut: undefined };
}

function staysUntouched(before: Slot, after: Slot): boolean {
  if (before.schema !== FREE_FORM || after.schema !== FREE_FORM) return false;
  return after.unknownFields !== 'pruned' || before.unknownFields === 'pruned';
}

function markGainedDefault(place: Place): void {
  for (let at: Place | undefined = place; at && !at.gainsDefault; at = at.parent) at.gainsDefault = true;
}

function fieldNames(before: Slot, after: Slot): readonly string[] {
  const old = before.schema.properties;
  const next = after.schema.properties;
  if (before.role !== after.role || (after.role && after.schema.additionalProperties)) {
    return Object.keys({ ...old, ...next, ...impliedFields(before), ...impliedFields(after) });
  }
  if (!old) return next ? Object.keys(next) : NO_NAMES;
  const names = Object.keys(old);
  for (const name in next) if (!Object.hasOwn(old, name)) names.push(name);
  return names;
}
