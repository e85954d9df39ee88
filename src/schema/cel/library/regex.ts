import { RE2JS } from 're2js';
import { fail, parsedOnce, spend, unknown } from '../evaluation.ts';
import { ValueList, type Value } from '../values.ts';
import { dispatch, overload, type Call, type Overload } from './overload.ts';

/** In the worst case, each character of the text visits each instruction of the pattern. */
function chargeMatch(regex: RE2JS, length: number): void {
  const size = regex.programSize();
  spend(20 + length * (2 + size / 2));
  // Names and small patterns stay well below that case. A long text against a large pattern can reach it.
  if (length > 256 && size > 32) spend((length - 256) * (size - 32) * 2);
}

function findAll(regex: RE2JS, text: string, limit: number): string[] {
  const matcher = regex.matcher(text);
  const found: string[] = [];
  for (let end = -1; found.length !== limit; end = matcher.end()) {
    // Each search may read on to the end of the text.
    chargeMatch(regex, text.length - end);
    if (!matcher.find()) break;
    // Go skips an empty match that touches the match before it.
    if (matcher.end() !== end) found.push(matcher.group() ?? '');
  }
  return found;
}

function regexOverloads(compile: (pattern: string) => RE2JS): Overload[] {
  const matches = (text: string, pattern: string): boolean => {
    const regex = compile(pattern);
    chargeMatch(regex, text.length);
    return regex.test(text);
  };
  const all = (text: string, pattern: string, limit = -1n): Value =>
    new ValueList(findAll(compile(pattern), text, Number(limit)));
  return [
    overload('matches', ['string', 'string'], matches),
    overload('.matches', ['string', 'string'], matches),
    overload('.find', ['string', 'string'], (text, pattern) => findAll(compile(pattern), text, 1)[0] ?? ''),
    overload('.findAll', ['string', 'string'], all),
    overload('.findAll', ['string', 'string', 'int'], all),
  ];
}

/** A pattern taken from the object is compiled within the budget. */
const compileComputed = parsedOnce(
  (pattern) => {
    // Counted repetition multiplies the program's size, and Unicode classes are large tables.
    const counts = Array.from(pattern.matchAll(/\{(?:\d+,)?(\d+),?\}/g), ([, count]) => Number(count) || 1);
    const repeats = Math.min(
      1000,
      counts.reduce((product, count) => product * count, 1),
    );
    spend(pattern.length * repeats * 20 + (pattern.match(/\\p|\(\?\w*i/gi)?.length ?? 0) * 100_000);
    try {
      return RE2JS.compile(pattern);
    } catch (error) {
      return error instanceof RangeError ? unknown() : fail();
    }
  },
  2000,
  200,
);

export const REGEX = regexOverloads(compileComputed);

function compileLiteral(pattern: string): RE2JS {
  try {
    return RE2JS.compile(pattern);
  } catch (cause) {
    throw new Error('its regular expression is not valid', { cause });
  }
}

/** A regex function whose pattern the rule spells out, compiled once. Undefined for any other call. */
export function literalPatternCall(name: string, literals: (Value | undefined)[]): Call | undefined {
  const isCalled = (each: Overload): boolean =>
    each.name === name && each.parameters.length === literals.length;
  const pattern = literals[1];
  if (typeof pattern !== 'string' || !REGEX.some(isCalled)) return undefined;
  const regex = compileLiteral(pattern);
  spend(regex.programSize() * 10);
  return dispatch(regexOverloads(() => regex).filter(isCalled));
}
