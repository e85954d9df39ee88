// The API server fills in defaults on every read, so a value that equals one may be stored nowhere.
import { isObject, sameJson } from '../util/json.ts';
import { coerce } from './coerce.ts';
import type { Place, Removal } from './compare.ts';
import { lineage, valuesBelow } from './path.ts';
import { fieldSlot, itemsSlot, type Slot } from './slot.ts';

/** Tells whether the old schema would put a value at this place by itself: as its default, or inside one from above. */
export function isOldDefault(place: Place | Removal): (value: unknown, object?: object) => boolean {
  const places = lineage(place);
  // The default of an item or a map's value only replaces a null, which somebody wrote.
  const own = typeof place.step === 'string' ? defaultOf(place.before) : undefined;
  const root =
    places.some((above) => above !== place && above.before.schema.default != null) && places[0]?.parent;
  return (value, object) => {
    if (own !== undefined && sameJson(own, value)) return true;
    if (!root || !object) return false;
    const stored = places.reduce(
      (values, { step }) => values.flatMap((each) => valuesBelow(each, step)),
      [leastStored(object, root.before)],
    );
    return stored.length === 0;
  };
}

const stripped = new WeakMap<Slot, WeakMap<object, unknown>>();

/** Many probes ask about one object. */
function leastStored(object: object, root: Slot): unknown {
  const known = stripped.get(root) ?? new WeakMap<object, unknown>();
  stripped.set(root, known);
  if (!known.has(object)) known.set(object, withoutDefaults(object, root));
  return known.get(object);
}

/** A slot's default as it is read, with the defaults below it filled in. */
export function defaultOf(slot: Slot): unknown {
  return slot.schema.default == null ? undefined : coerce(slot.schema.default, slot);
}

/** The least that may be stored for a value to read as this one. */
export function withoutDefaults(value: unknown, slot: Slot): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item, itemsSlot(slot)));
  if (!isObject(value) || !(slot.schema.properties ?? slot.schema.additionalProperties)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, held]) => {
      const field = fieldSlot(slot, name);
      if (!field) return [[name, held]];
      const isFilledIn = slot.schema.properties && sameJson(held, defaultOf(field));
      return isFilledIn ? [] : [[name, withoutDefaults(held, field)]];
    }),
  );
}
