import { isObject, own } from '../../util/json.ts';
import { DataObject } from './data.ts';
import { spend, unknown } from './evaluation.ts';
import { Box, is, itemsOf, kindOf, mismatch, ValueList } from './values.ts';
import type { List, Mapping, Value } from './values.ts';

/** -1, 0 or 1; NaN when either is NaN. */
export function order<T>(a: T, b: T): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return a === b ? 0 : NaN;
}

function numeric(value: Value): bigint | number | undefined {
  if (typeof value === 'bigint' || typeof value === 'number') return value;
  return is(value, 'uint') || is(value, 'roundedInt') ? value.value : undefined;
}

/** Undefined unless both are numbers. */
function compareNumbers(a: Value, b: Value): number | undefined {
  const x = numeric(a);
  const y = numeric(b);
  if (x === undefined || y === undefined) return undefined;
  if (typeof x === 'bigint' && typeof y === 'bigint') return order(x, y);
  const result = order(Number(x), Number(y));
  // Rounding keeps order, so the lost digits matter only in a tie.
  return result === 0 && (is(a, 'roundedInt') || is(b, 'roundedInt')) ? unknown() : result;
}

export function compare(a: Value, b: Value): number {
  spend(2);
  if (typeof a === 'string' && typeof b === 'string') {
    spend(2 + ((a.length + b.length) >> 4));
    // Go orders by UTF-8 bytes, which differs from UTF-16 where there are surrogates.
    if (!/[\ud800-\udfff]/.test(a) && !/[\ud800-\udfff]/.test(b)) return order(a, b);
    spend(30 + a.length + b.length);
    return Buffer.compare(Buffer.from(a), Buffer.from(b));
  }
  const result = compareNumbers(a, b);
  if (result !== undefined) return result;
  if (typeof a === 'boolean' && typeof b === 'boolean') return order(a, b);
  if (is(a, 'duration') && is(b, 'duration')) return order(a.value, b.value);
  if (is(a, 'timestamp') && is(b, 'timestamp')) return order(a.value.nanos, b.value.nanos);
  if (is(a, 'bytes') && is(b, 'bytes')) return compare(a.value, b.value);
  return mismatch(a, b);
}

/** Versions of the API server agree on sets and list keys of these types only. */
function keyText(value: Value | undefined): string {
  if (typeof value === 'number' || (typeof value === 'object' && value !== null)) return unknown();
  spend(typeof value === 'string' ? 10 + (value.length >> 3) : 10);
  return typeof value === 'string' ? `${value.length}:${value}` : String(value);
}

/** How a set or map list tells its items apart; undefined for other lists. */
function itemIdentity(list: List): ((item: Value) => string) | undefined {
  const type = list.schema?.['x-kubernetes-list-type'];
  if (type !== 'map') return type === 'set' ? keyText : undefined;
  const keys = list.schema?.['x-kubernetes-list-map-keys'] ?? [];
  // The API server looks a key up under its escaped name, and so finds nothing.
  if (keys.some((key) => /^namespace$|\W|__/.test(key))) return unknown;
  return (item) =>
    item instanceof DataObject ? keys.map((key) => keyText(item.property(key))).join() : unknown();
}

/** Lists are compared by the left one's list type. */
function equalLists(a: List, b: List): boolean {
  if (a.size !== b.size) return false;
  const identity = itemIdentity(a);
  if (!identity) {
    for (let i = 0; i < a.size; i++) if (!equals(a.at(i), b.at(i))) return false;
    return true;
  }
  const left = new Map(itemsOf(a).map((item) => [identity(item), item]));
  const right = itemsOf(b);
  const matched = right.every((item) => {
    const twin = left.get(identity(item));
    return twin !== undefined && equals(twin, item);
  });
  // Whether [a, b] equals [a, a] depends on the API server's version.
  return matched && (new Set(right.map(identity)).size === left.size || unknown());
}

/** Like `sameJson`, but within the budget. */
function equalJson(a: unknown, b: unknown): boolean {
  spend(typeof a === 'string' ? 5 + (a.length >> 6) : 5);
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => equalJson(item, b[i]));
  }
  if (!isObject(a) || !isObject(b)) return a === b;
  const keys = Object.keys(a);
  const others = Object.keys(b).length;
  spend((keys.length + others) * 10);
  return keys.length === others && keys.every((key) => equalJson(a[key], own(b, key)));
}

function equalObjects(a: DataObject, b: DataObject): boolean {
  let certain = true;
  for (const [name, json] of Object.entries(a.json)) {
    spend(4);
    const other = own(b.json, name);
    if (!a.declares(name)) {
      // A preserved field counts only when both sides have it.
      if (other !== undefined && !equalJson(json, other)) return false;
    } else if (json === null || name.includes('__')) {
      if (other != null && json === null) return false;
      certain = false;
    } else {
      const left = a.property(name) as Value;
      const right = b.property(name);
      if (right === undefined) return false;
      if (!(is(left, 'unreadable') ? equalJson(json, other) : equals(left, right))) return false;
    }
  }
  return certain || unknown();
}

function equalMaps(a: Mapping, b: Mapping): boolean {
  if (a.size() !== b.size()) return false;
  if (a instanceof DataObject && b instanceof DataObject) return equalObjects(a, b);
  return a.keys().every((key) => {
    const other = b.get(key);
    return other !== undefined && equals(a.get(key) ?? null, other);
  });
}

export function equals(a: Value, b: Value): boolean {
  spend(typeof a === 'string' ? 1 + (a.length >> 6) : 2);
  if (a === null || b === null || (typeof a === typeof b && typeof a !== 'object')) return a === b;
  const numbers = compareNumbers(a, b);
  if (numbers !== undefined) return numbers === 0;
  if (is(a, 'unreadable') || is(b, 'unreadable')) return unknown();
  // On the API server, an object's own lists and maps answer another type with an error, which `!=` takes as true.
  if (kindOf(a) !== kindOf(b)) return typeof a === 'object' ? unknown() : false;
  if (is(a, 'list')) return equalLists(a, b as List);
  if (is(a, 'map')) return equalMaps(a, b as Mapping);
  if (is(a, 'optional') && is(b, 'optional')) {
    return a.value === undefined || b.value === undefined ? a.value === b.value : equals(a.value, b.value);
  }
  if (is(a, 'duration') || is(a, 'timestamp') || is(a, 'bytes')) return compare(a, b) === 0;
  if (!(a instanceof Box && b instanceof Box)) return unknown();
  return equals(a.identity ?? unknown(), b.identity ?? unknown());
}

export function indexIn(list: List, value: Value): number {
  for (let i = 0; i < list.size; i++) if (equals(list.at(i), value)) return i;
  return -1;
}

/** `+` is a union on a set, and on a map list a merge in which the right item wins. */
export function concatenate(a: List, b: List): List {
  const identity = itemIdentity(a);
  const items = itemsOf(a);
  if (!identity) return new ValueList(items.concat(itemsOf(b)), a.schema);
  const positions = new Map(items.map((item, i) => [identity(item), i]));
  for (const item of itemsOf(b)) {
    const key = identity(item);
    const position = positions.get(key) ?? items.length;
    if (a.schema?.['x-kubernetes-list-type'] === 'set') positions.set(key, position);
    items[position] = item;
  }
  return new ValueList(items, a.schema);
}
