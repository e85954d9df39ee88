import { DataObject } from './data.ts';
import { fail, spend } from './evaluation.ts';
import { is, mismatch, optional, type Value } from './values.ts';

function position(key: Value): number {
  if (typeof key === 'bigint') return Number(key);
  if (is(key, 'uint')) return Number(key.value);
  return typeof key === 'number' && Number.isInteger(key) ? key : mismatch(key);
}

function lookUp(container: Value, key: Value, property: string | undefined): Value | undefined {
  if (property !== undefined && container instanceof DataObject) return container.property(property);
  if (is(container, 'map')) return container.get(key);
  if (is(container, 'list')) {
    const index = position(key);
    return index >= 0 && index < container.size ? container.at(index) : undefined;
  }
  return is(container, 'unreadable') ? mismatch(container) : undefined;
}

/** The field or item, or undefined where there is none. `property` is the key unescaped, when the rule spells it out. */
export function find(container: Value, key: Value, property?: string): Value | undefined {
  spend(1);
  if (!is(container, 'optional')) return lookUp(container, key, property);
  return container.value === undefined ? undefined : lookUp(container.value, key, property);
}

/** `a.b` and `a[b]`. After one optional step, every later step is optional too. */
export function access(container: Value, key: Value, isOptional: boolean, property?: string): Value {
  const found = find(container, key, property);
  if (isOptional || is(container, 'optional')) return optional(found);
  if (found !== undefined) return found;
  return is(container, 'map') || is(container, 'list') ? fail() : mismatch(container);
}
