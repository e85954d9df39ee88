import { isUtf8 } from 'node:buffer';
import { parseDigits } from '../../../util/duration.ts';
import { own } from '../../../util/json.ts';
import { dynamic, fail, parsedOnce, spend, unknown } from '../evaluation.ts';
import { Box, kindOf, type Kind, type Value } from '../values.ts';
import { int, uint } from './operators.ts';
import { overload, type Overload } from './overload.ts';

const TYPE_NAMES: Partial<Record<Kind, string>> = {
  bool: 'bool',
  int: 'int',
  roundedInt: 'int',
  uint: 'uint',
  double: 'double',
  string: 'string',
  bytes: 'bytes',
  list: 'list',
  map: 'map',
  type: 'type',
  null: 'null_type',
  optional: 'optional_type',
  duration: 'google.protobuf.Duration',
  timestamp: 'google.protobuf.Timestamp',
  ip: 'net.IP',
  cidr: 'net.CIDR',
};
const TYPES = new Map(Object.values(TYPE_NAMES).map((name) => [name, new Box('type', name, name)]));

export function typeNamed(name: string): Value | undefined {
  return TYPES.get(name);
}

const parseInteger = parsedOnce((text) => {
  const [, sign, digits = ''] = /^([+-]?)(\d+)$/.exec(text) ?? fail();
  return sign === '-' ? -parseDigits(digits) : parseDigits(digits);
}, 30);

const parseDouble = parsedOnce((text) => {
  if (/^[+-]?(?:inf|nan|0x)/i.test(text)) return unknown();
  return /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
    ? Number(text)
    : fail();
}, 30);

function parseBool(text: string): boolean {
  if (/^(?:1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(?:0|f|F|false|False|FALSE)$/.test(text) ? false : fail();
}

/** Go's `%g`. */
function formatDouble(value: number): string {
  spend(30);
  if (Number.isNaN(value)) return 'NaN';
  if (!Number.isFinite(value)) return value > 0 ? '+Inf' : '-Inf';
  if (value === 0) return Object.is(value, -0) ? '-0' : '0';
  const size = Math.abs(value);
  return size >= 1e-4 && size < 1e6 ? String(value) : value.toExponential().replace(/e([+-])(\d)$/, 'e$10$2');
}

function decodeUtf8(bytes: string): string {
  spend(30 + bytes.length / 2);
  const buffer = Buffer.from(bytes, 'latin1');
  return isUtf8(buffer) ? buffer.toString() : fail();
}

function encodeUtf8(text: string): Value {
  spend(30 + text.length / 2);
  return new Box('bytes', Buffer.from(text).toString('latin1'));
}

const OWN_CONVERSIONS = [
  'bool',
  'int',
  'uint',
  'double',
  'string',
  'bytes',
  'duration',
  'timestamp',
] as const;

export const CONVERSIONS: Overload[] = [
  ...OWN_CONVERSIONS.map((kind) => overload(kind, [kind], (value) => value)),
  overload('int', ['string'], (text) => int(parseInteger(text))),
  overload('int', ['uint'], ({ value }) => int(value)),
  overload('int', ['double'], (value) => (Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : fail())),
  overload('int', ['roundedInt'], (value) => value),
  overload('uint', ['int'], uint),
  overload('uint', ['string'], (text) => (/^\d/.test(text) ? uint(parseInteger(text)) : fail())),
  overload('uint', ['double'], (value) =>
    value >= 0 && value < 2 ** 64 ? uint(BigInt(Math.trunc(value))) : fail(),
  ),
  overload('double', ['int'], Number),
  overload('double', ['uint'], ({ value }) => Number(value)),
  overload('double', ['roundedInt'], ({ value }) => value),
  overload('double', ['string'], parseDouble),
  overload('bool', ['string'], parseBool),
  overload('string', ['int'], String),
  overload('string', ['bool'], String),
  overload('string', ['uint'], ({ value }) => String(value)),
  overload('string', ['double'], formatDouble),
  overload('string', ['bytes'], ({ value }) => decodeUtf8(value)),
  overload('bytes', ['string'], encodeUtf8),
  overload('type', ['any'], (value) => typeNamed(own(TYPE_NAMES, kindOf(value)) ?? '') ?? unknown()),
  overload('dyn', ['any'], dynamic),
];
