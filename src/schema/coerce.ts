import { isObject } from '../util/json.ts';
import { fieldSlot, itemsSlot, type Slot } from './slot.ts';

/** A copy of the value as the API server would hold it in this slot: pruned, then defaulted. */
export function coerce(value: unknown, slot: Slot): unknown {
  const { schema } = slot;
  if (value === null && !schema.nullable && schema.default != null) return coerce(schema.default, slot);
  if (Array.isArray(value)) {
    const items = itemsSlot(slot);
    return value.map((item) => coerce(item, items));
  }
  if (!isObject(value)) return value;

  const fields: [string, unknown][] = [];
  for (const name of Object.keys(value)) {
    const field = fieldSlot(slot, name);
    if (!field) continue;
    const kept = coerce(value[name], field);
    if (kept !== null || field.schema.nullable) fields.push([name, kept]);
  }
  for (const name in schema.properties) {
    const fallback = schema.properties[name]?.default;
    const field = fallback == null || Object.hasOwn(value, name) ? undefined : fieldSlot(slot, name);
    if (field) fields.push([name, coerce(fallback, field)]);
  }
  // Unlike assignment, this makes `__proto__` an ordinary key.
  return Object.fromEntries(fields);
}
