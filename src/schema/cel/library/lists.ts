import { compare, equals, indexIn } from '../compare.ts';
import { fail, spend, unknown } from '../evaluation.ts';
import { Box, is, itemsOf, kindOf, mismatch, ValueList, type List, type Value } from '../values.ts';
import { ADDITION } from './operators.ts';
import { dispatch, overload, type Overload } from './overload.ts';

const add = dispatch(ADDITION);

/** Mixed types come from int-or-string items, on which each of these functions has its own quirks. */
function uniform(items: Value[]): Value[] {
  const kind = kindOf(items[0] ?? null);
  return items.every((item) => kindOf(item) === kind && item !== null) ? items : unknown();
}

function sum(list: List): Value {
  const items = uniform(itemsOf(list));
  const [first] = items;
  if (first !== undefined) {
    return is(first, 'string') ? mismatch(first) : items.reduce((total, item) => add([total, item]));
  }
  const schema = list.schema?.items;
  if (schema?.format === 'duration') return new Box('duration', 0n);
  // The item type of a computed list is not known here. An int zero compares as any numeric zero does.
  return schema?.type === 'number' ? 0 : 0n;
}

function extreme(list: List, direction: number): Value {
  if (list.size === 0) return fail();
  return uniform(itemsOf(list)).reduce((best, item) => (compare(item, best) === direction ? item : best));
}

function isSorted(list: List): boolean {
  return uniform(itemsOf(list)).every(
    (item, i, items) => i === 0 || compare(items[i - 1] as Value, item) <= 0,
  );
}

export function sortByKeys(items: Value[], keys: Value[]): List {
  const pairs = uniform(keys).map((key, i) => ({ key, item: items[i] as Value }));
  return new ValueList(pairs.sort((a, b) => compare(a.key, b.key)).map(({ item }) => item));
}

function distinct(list: List): List {
  const kept: Value[] = [];
  for (const item of itemsOf(list)) if (!kept.some((other) => equals(item, other))) kept.push(item);
  return new ValueList(kept);
}

function flatten(list: List, depth = 1n): List {
  if (depth < 0) return fail();
  spend(10 + list.size * 4);
  return new ValueList(
    itemsOf(list).flatMap((item) =>
      depth > 0 && is(item, 'list') ? itemsOf(flatten(item, depth - 1n)) : item,
    ),
  );
}

function slice(list: List, start: bigint, end: bigint): List {
  if (start < 0 || start > end || end > list.size) return fail();
  return new ValueList(itemsOf(list).slice(Number(start), Number(end)));
}

function range(count: bigint): List {
  const length = Math.max(0, Number(count));
  spend(length * 5);
  return new ValueList(Array.from({ length }, (_, i) => BigInt(i)));
}

function containsAll(list: List, others: List): boolean {
  return itemsOf(others).every((item) => indexIn(list, item) >= 0);
}

export const LISTS: Overload[] = [
  overload('.isSorted', ['list'], isSorted),
  overload('.sum', ['list'], sum),
  overload('.min', ['list'], (list) => extreme(list, -1)),
  overload('.max', ['list'], (list) => extreme(list, 1)),
  overload('.indexOf', ['list', 'any'], (list, item) => BigInt(indexIn(list, item))),
  overload('.lastIndexOf', ['list', 'any'], (list, item) =>
    BigInt(itemsOf(list).findLastIndex((each) => equals(each, item))),
  ),
  overload('.sort', ['list'], (list) => sortByKeys(itemsOf(list), itemsOf(list))),
  overload('.distinct', ['list'], distinct),
  overload('.flatten', ['list'], flatten),
  overload('.flatten', ['list', 'int'], flatten),
  overload('.reverse', ['list'], (list) => new ValueList(itemsOf(list).reverse())),
  overload('.slice', ['list', 'int', 'int'], slice),
  overload('lists.range', ['int'], range),
  overload('sets.contains', ['list', 'list'], containsAll),
  overload('sets.equivalent', ['list', 'list'], (a, b) => containsAll(a, b) && containsAll(b, a)),
  overload('sets.intersects', ['list', 'list'], (a, b) => itemsOf(a).some((item) => indexIn(b, item) >= 0)),
];
