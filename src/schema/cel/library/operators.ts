import { isInt64, SECOND } from '../../../util/duration.ts';
import { compare, concatenate, indexIn } from '../compare.ts';
import { fail } from '../evaluation.ts';
import { Box, type Value } from '../values.ts';
import { overload, type Overload } from './overload.ts';

// CEL reports overflow as an error.

export function int(value: bigint): bigint {
  return isInt64(value) ? value : fail();
}

export function uint(value: bigint): Value {
  return BigInt.asUintN(64, value) === value ? new Box('uint', value) : fail();
}

function duration(nanos: bigint): Value {
  return new Box('duration', int(nanos));
}

const YEAR_1 = -62_135_596_800n * SECOND;
const YEAR_10000 = 253_402_300_800n * SECOND;

export function timestamp(nanos: bigint, offset: number): Value {
  return nanos >= YEAR_1 && nanos < YEAR_10000 ? new Box('timestamp', { nanos, offset }) : fail();
}

function onIntegers(name: string, run: (a: bigint, b: bigint) => bigint): Overload[] {
  return [
    overload(name, ['int', 'int'], (a, b) => int(run(a, b))),
    overload(name, ['uint', 'uint'], (a, b) => uint(run(a.value, b.value))),
  ];
}

function ordering(name: string, holds: (order: number) => boolean): Overload {
  return overload(name, ['any', 'any'], (a, b) => {
    const order = compare(a, b);
    return Number.isNaN(order) ? fail() : holds(order);
  });
}

function quotient(a: bigint, b: bigint): bigint {
  return b === 0n ? fail() : a / b;
}

export const ADDITION: Overload[] = [
  overload('_+_', ['string', 'string'], (a, b) => a + b),
  ...onIntegers('_+_', (a, b) => a + b),
  overload('_+_', ['double', 'double'], (a, b) => a + b),
  overload('_+_', ['list', 'list'], concatenate),
  overload('_+_', ['bytes', 'bytes'], (a, b) => new Box('bytes', a.value + b.value)),
  overload('_+_', ['duration', 'duration'], (a, b) => duration(a.value + b.value)),
  overload('_+_', ['timestamp', 'duration'], ({ value: t }, d) => timestamp(t.nanos + d.value, t.offset)),
  overload('_+_', ['duration', 'timestamp'], (d, { value: t }) => timestamp(t.nanos + d.value, t.offset)),
];

export const OPERATORS: Overload[] = [
  ...ADDITION,
  ...onIntegers('_-_', (a, b) => a - b),
  overload('_-_', ['double', 'double'], (a, b) => a - b),
  overload('_-_', ['duration', 'duration'], (a, b) => duration(a.value - b.value)),
  overload('_-_', ['timestamp', 'duration'], ({ value: t }, d) => timestamp(t.nanos - d.value, t.offset)),
  overload('_-_', ['timestamp', 'timestamp'], (a, b) => duration(a.value.nanos - b.value.nanos)),
  ...onIntegers('_*_', (a, b) => a * b),
  overload('_*_', ['double', 'double'], (a, b) => a * b),
  ...onIntegers('_/_', quotient),
  overload('_/_', ['double', 'double'], (a, b) => a / b),
  ...onIntegers('_%_', (a, b) => (b === -1n && !isInt64(-a) ? fail() : a - quotient(a, b) * b)),
  overload('-_', ['int'], (a) => int(-a)),
  overload('-_', ['double'], (a) => -a),
  ordering('_<_', (order) => order < 0),
  ordering('_<=_', (order) => order <= 0),
  ordering('_>_', (order) => order > 0),
  ordering('_>=_', (order) => order >= 0),
  overload('@in', ['any', 'list'], (item, list) => indexIn(list, item) >= 0),
  overload('@in', ['any', 'map'], (key, map) => map.get(key) !== undefined),
];
