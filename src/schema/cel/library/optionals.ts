import { fail, unknown } from '../evaluation.ts';
import { asKind, is, itemsOf, optional, ValueList, ValueMap, type List, type Value } from '../values.ts';
import { overload, type Overload } from './overload.ts';

function isZero(value: Value): boolean {
  if (value === null || typeof value !== 'object') return !value && !Number.isNaN(value);
  // An object's own lists and maps never count as zero on the API server.
  if (is(value, 'list')) return value.size === 0 && !value.schema;
  if (is(value, 'map')) return value instanceof ValueMap && value.size() === 0;
  return is(value, 'uint') || is(value, 'duration') || is(value, 'bytes') ? !value.value : unknown();
}

function unwrap(list: List): List {
  const values = itemsOf(list).map((item) => asKind(item, 'optional').value);
  return new ValueList(values.filter((value) => value !== undefined));
}

export const OPTIONALS: Overload[] = [
  overload('optional.of', ['any'], optional),
  overload('optional.none', [], () => optional(undefined)),
  overload('optional.ofNonZeroValue', ['any'], (value) => optional(isZero(value) ? undefined : value)),
  overload('optional.unwrap', ['list'], unwrap),
  overload('.unwrapOpt', ['list'], unwrap),
  overload('.hasValue', ['optional'], ({ value }) => value !== undefined),
  overload('.value', ['optional'], ({ value }) => (value === undefined ? fail() : value)),
  overload('.first', ['list'], (list) => optional(list.size > 0 ? list.at(0) : undefined)),
  overload('.last', ['list'], (list) => optional(list.size > 0 ? list.at(list.size - 1) : undefined)),
];
