// `'%s has %d'.format([...])`, as version 2 of cel-go's string extension does it in the locale en-US.
import { DataObject } from '../data.ts';
import { fail, spend, unknown } from '../evaluation.ts';
import { is, itemsOf, kindOf, type List, type Value } from '../values.ts';
import { CONVERSIONS } from './conversions.ts';
import { dispatch, overload, type Overload } from './overload.ts';
import { TIME } from './time.ts';

const DEFAULT_PRECISION = 6;
/** The most digits that JavaScript gives. */
const MAX_PRECISION = 100;
const RADIX = { d: 10, b: 2, o: 8, x: 16, X: 16 } as const;

const convert = dispatch([...CONVERSIONS, ...TIME].filter(({ name }) => name === 'string'));

function interpolate(template: string, list: List): string {
  spend(5 + template.length * 3);
  let next = 0;
  return template.replace(/%%|%(?:\.(\d+))?([^]?)/g, (clause, digits: string | undefined, verb: string) => {
    if (clause === '%%') return '%';
    const value = next < list.size ? list.at(next++) : fail();
    if (is(value, 'roundedInt') || is(value, 'unreadable')) return unknown();
    const precision = Number(digits ?? DEFAULT_PRECISION);
    const text = render(value, verb, precision);
    spend(10 + text.length / 4);
    return text;
  });
}

function render(value: Value, verb: string, precision: number): string {
  if (verb === 's') return asText(value);
  if (verb === 'f' || verb === 'e') {
    const isSpelledOut = value === 'NaN' || value === 'Infinity' || value === '-Infinity';
    const number = isSpelledOut ? Number(value) : is(value, 'double') ? value : fail();
    if (precision >= MAX_PRECISION) return unknown();
    return verb === 'f' ? localFixed(number, precision) : localScientific(number, precision);
  }
  if (!Object.hasOwn(RADIX, verb)) return fail();
  const text = inRadix(value, RADIX[verb as keyof typeof RADIX]);
  return verb === 'X' ? text.toUpperCase() : text;
}

function inRadix(value: Value, radix: number): string {
  if (is(value, 'int')) return value.toString(radix);
  if (is(value, 'uint')) return value.value.toString(radix);
  if (radix === 2 && is(value, 'bool')) return value ? '1' : '0';
  if (radix === 16 && is(value, 'string')) return Buffer.from(value).toString('hex');
  return radix === 16 && is(value, 'bytes') ? Buffer.from(value.value, 'latin1').toString('hex') : fail();
}

function asText(value: Value): string {
  spend(10);
  if (value === null) return 'null';
  if (is(value, 'type')) return value.value;
  if (is(value, 'list')) return `[${itemsOf(value).map(asLiteral).join(', ')}]`;
  if (is(value, 'map')) {
    // An object with declared fields is a type of its own to the API server, and cannot be told from a map here.
    if (value instanceof DataObject) return unknown();
    const entries = value.keys().map((key) => [asLiteral(key), asLiteral(value.get(key) ?? null)] as const);
    entries.sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    return `{${entries.map((entry) => entry.join(':')).join(', ')}}`;
  }
  const isPrintable = /^(?:bool|u?int|double|string|bytes|duration|timestamp)$/.test(kindOf(value));
  if (isPrintable) return convert([value]) as string;
  return is(value, 'roundedInt') || is(value, 'unreadable') ? unknown() : fail();
}

/** Inside a list or a map, a value is written as CEL would read it. */
function asLiteral(value: Value): string {
  if (is(value, 'double')) {
    if (!Number.isFinite(value)) return quoted(asText(value));
    return sign(value) + fixed(Math.abs(value), DEFAULT_PRECISION);
  }
  const text = asText(value);
  spend(text.length / 4);
  if (is(value, 'string')) return quoted(text);
  if (is(value, 'bytes')) return `b${quoted(text)}`;
  return is(value, 'duration') || is(value, 'timestamp') ? `${value.kind}(${quoted(text)})` : text;
}

/** Go's `%q`. */
function quoted(text: string): string {
  spend(text.length * 3);
  const escaped = text.replace(/["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const letter = '"\\'.includes(character) ? character : 'abtnvfr'[code - 7];
    if (letter) return `\\${letter}`;
    const [mark, width] = code < 0x80 ? ['x', 2] : code < 0x10000 ? ['u', 4] : ['U', 8];
    return `\\${mark}${code.toString(16).padStart(width, '0')}`;
  });
  return `"${escaped}"`;
}

function sign(value: number): string {
  return value < 0 || Object.is(value, -0) ? '-' : '';
}

/** Go rounds an exact half to the even digit, and JavaScript up. `exact` has every digit that matters. */
function halfEven(exact: string, precision: number, rounded: string): string {
  const end = exact.indexOf('.') + 1 + precision;
  const cut = exact.slice(0, precision === 0 ? end - 1 : end);
  return /^50*(?:e|$)/.test(exact.slice(end)) && /[02468]$/.test(cut)
    ? cut + (/e.*/.exec(exact)?.[0] ?? '')
    : rounded;
}

function fixed(size: number, precision: number): string {
  spend(60);
  if (size >= 1e21) return BigInt(size).toString() + (0).toFixed(precision).slice(1);
  return halfEven(size.toFixed(MAX_PRECISION), precision, size.toFixed(precision));
}

function notFinite(value: number): string {
  return Number.isNaN(value) ? 'NaN' : `${sign(value)}∞`;
}

function localFixed(value: number, precision: number): string {
  if (!Number.isFinite(value)) return notFinite(value);
  const digits = fixed(Math.abs(value), precision);
  return (value < 0 ? '-' : '') + digits.replace(/^\d+/, (whole) => whole.replace(/\B(?=(?:\d{3})+$)/g, ','));
}

/** What looks like a precision is taken for a width, and there are always six decimals. */
function localScientific(value: number, width: number): string {
  if (!Number.isFinite(value)) return notFinite(value).padStart(width);
  spend(60);
  const size = Math.abs(value);
  const rounded = halfEven(
    size.toExponential(MAX_PRECISION),
    DEFAULT_PRECISION,
    size.toExponential(DEFAULT_PRECISION),
  );
  const [digits, exponent = ''] = rounded.split('e');
  const raised = exponent
    .slice(1)
    .padStart(2, '0')
    .replace(/\d/g, (digit) => '⁰¹²³⁴⁵⁶⁷⁸⁹'.charAt(Number(digit)));
  const power = `10${exponent.startsWith('-') ? '⁻' : ''}${raised}`;
  return `${value < 0 ? '-' : ''}${digits}×${power}`.padStart(width);
}

export const INTERPOLATION: Overload[] = [overload('.format', ['string', 'list'], interpolate)];
