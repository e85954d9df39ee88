import { isInt64 } from '../../../util/duration.ts';
import { own } from '../../../util/json.ts';
import { order } from '../compare.ts';
import { fail, parsedOnce, spend, unknown } from '../evaluation.ts';
import { Box, type Quantity } from '../values.ts';
import { overload, type Overload } from './overload.ts';

const DECIMAL_SUFFIXES = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY_SUFFIXES = { Ki: 10, Mi: 20, Gi: 30, Ti: 40, Pi: 50, Ei: 60 };
const NANO = -9;
const MAX_INT64 = 2n ** 63n - 1n;
/** Keeps the arithmetic small. No real amount comes near it. */
const MAX_DIGITS = 100;

/** The amount in units of ten to the `scale`, with any remainder rounded away from zero. */
function rescale({ digits, scale: from }: Quantity, scale: number): bigint {
  spend(10);
  if (from >= scale) return digits * 10n ** BigInt(from - scale);
  const divisor = 10n ** BigInt(scale - from);
  return (digits + (digits < 0 ? 1n - divisor : divisor - 1n)) / divisor;
}

function parseQuantity(text: string): Quantity | undefined {
  const match = /^([+-]?)(\d*)(?:\.(\d*))?([a-zA-Z]{0,2}|[eE][+-]?\d+)$/.exec(text);
  if (!match || text === '') return undefined;
  const [, sign, whole = '', fraction = '', suffix = ''] = match;
  const bits = own(BINARY_SUFFIXES, suffix);
  const exponent = /\d/.test(suffix) ? Number(suffix.slice(1)) : bits ? 0 : own(DECIMAL_SUFFIXES, suffix);
  if (exponent === undefined) return undefined;
  if (text.length > MAX_DIGITS || Math.abs(exponent) > MAX_DIGITS) return unknown();

  const length = (whole.replace(/^0+/, '').length || 1) + fraction.length;
  const scale = exponent - fraction.length;
  const compact = bits ? fraction === '' && length + (bits * 3) / 10 <= 14 : length <= 18 && scale >= NANO;
  const magnitude = { digits: BigInt(whole + fraction) << BigInt(bits ?? 0), scale, compact };
  if (!compact && whole + fraction === '') return undefined;
  if (!compact && magnitude.digits !== 0n) {
    const nanos = rescale(magnitude, NANO);
    const isCapped = bits && nanos > MAX_INT64 * 10n ** 9n;
    Object.assign(magnitude, isCapped ? { digits: MAX_INT64, scale: 0 } : { digits: nanos, scale: NANO });
  }
  return sign === '-' ? { ...magnitude, digits: -magnitude.digits } : magnitude;
}

const toQuantity = parsedOnce((text) => {
  const quantity = parseQuantity(text);
  return quantity && new Box('quantity', quantity, String(rescale(quantity, NANO)));
});

/** Has no identity: on the API server, `==` on a sum is an error or not by the side that it stands on. */
function add(a: Quantity, b: Quantity, sign: bigint): Box<'quantity'> {
  const compact = a.compact && b.compact;
  if (compact && b.digits === 0n) return new Box('quantity', a);
  const scale = compact && a.digits === 0n ? b.scale : Math.min(a.scale, b.scale);
  const left = rescale(a, scale);
  const right = sign * rescale(b, scale);
  const digits = left + right;
  return new Box('quantity', { digits, scale, compact: compact && [left, right, digits].every(isInt64) });
}

/** Goes by how the amount was written, as Kubernetes does: `1000m` and `1.0` are not integers. */
function asInteger(quantity: Quantity): bigint | undefined {
  if (!quantity.compact || quantity.scale < 0) return undefined;
  const value = rescale(quantity, 0);
  return isInt64(value) ? value : undefined;
}

function asFloat({ digits, scale }: Quantity): number {
  spend(20);
  return Number(digits) * (scale < 0 ? 1 / Number(`1e${-scale}`) : Number(`1e${scale}`));
}

/** The three ordering methods that quantities and versions share. */
export function orderingMethods<K extends 'quantity' | 'semver'>(
  kind: K,
  compare: (a: Box<K>['value'], b: Box<K>['value']) => number,
): Overload[] {
  const compared = (a: unknown, b: unknown): number => compare((a as Box<K>).value, (b as Box<K>).value);
  return [
    overload('.compareTo', [kind, kind], (a, b) => BigInt(compared(a, b))),
    overload('.isLessThan', [kind, kind], (a, b) => compared(a, b) < 0),
    overload('.isGreaterThan', [kind, kind], (a, b) => compared(a, b) > 0),
  ];
}

export const QUANTITY: Overload[] = [
  overload('isQuantity', ['string'], (text) => toQuantity(text) !== undefined),
  overload('quantity', ['string'], (text) => toQuantity(text) ?? fail()),
  ...['sign', '.sign'].map((name) =>
    overload(name, ['quantity'], ({ value }) => BigInt(order(value.digits, 0n))),
  ),
  overload('.isInteger', ['quantity'], ({ value }) => asInteger(value) !== undefined),
  overload('.asInteger', ['quantity'], ({ value }) => asInteger(value) ?? fail()),
  overload('.asApproximateFloat', ['quantity'], ({ value }) => asFloat(value)),
  ...orderingMethods('quantity', (a, b) => order(rescale(a, NANO), rescale(b, NANO))),
  ...Object.entries({ '.add': 1n, '.sub': -1n }).flatMap(([name, sign]) => [
    overload(name, ['quantity', 'quantity'], (a, b) => add(a.value, b.value, sign)),
    overload(name, ['quantity', 'int'], (a, digits) =>
      add(a.value, { digits, scale: 0, compact: true }, sign),
    ),
  ]),
];
