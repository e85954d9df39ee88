import { fail, spend } from '../evaluation.ts';
import { asKind, itemsOf, ValueList, type List } from '../values.ts';
import { overload, type Overload } from './overload.ts';

// CEL counts in code points, and JavaScript in UTF-16 units.

const SURROGATE = /[\ud800-\udfff]/;
// oxlint-disable-next-line no-control-regex
const SPACE = /[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]/;

function characters(text: string): string[] {
  spend(text.length * 3);
  return Array.from(text);
}

function size(text: string): number {
  return SURROGATE.test(text) ? characters(text).length : text.length;
}

function slice(text: string, start: number, end?: number): string {
  return SURROGATE.test(text) ? characters(text).slice(start, end).join('') : text.slice(start, end);
}

function substring(text: string, start: bigint, end = BigInt(size(text))): string {
  return start < 0 || start > end || end > size(text) ? fail() : slice(text, Number(start), Number(end));
}

/** A search can compare the whole of `part` at each position. */
function chargeSearch(text: string, part: string): void {
  spend((text.length * part.length) / 32);
}

function search(method: 'indexOf' | 'lastIndexOf', text: string, part: string, offset?: bigint): bigint {
  if (part === '') return offset ?? BigInt(method === 'indexOf' ? 0 : size(text));
  if (offset !== undefined && offset < 0) return fail();
  if (offset !== undefined && offset >= size(text)) return -1n;
  chargeSearch(text, part);
  const at = text[method](part, offset === undefined ? undefined : slice(text, 0, Number(offset)).length);
  return BigInt(at < 0 ? at : size(text.slice(0, at)));
}

/** At most `limit` pieces, the last of which holds the rest. A negative limit is none. */
function split(text: string, separator: string, limit = -1): string[] {
  chargeSearch(text, separator);
  spend(5 + text.length);
  const pieces = separator === '' ? characters(text) : text.split(separator);
  if (limit < 0 || pieces.length <= limit) return pieces;
  return limit === 0 ? [] : [...pieces.slice(0, limit - 1), pieces.slice(limit - 1).join(separator)];
}

function join(pieces: string[], separator: string): string {
  spend(pieces.reduce((steps, piece) => steps + 2 + (piece.length + separator.length) / 8, 5));
  return pieces.join(separator);
}

function replace(text: string, from: string, to: string, limit = -1): string {
  if (from !== '') return join(split(text, from, limit < 0 ? limit : limit + 1), to);
  // The empty string is found before each character and at the end.
  const pieces = ['', ...characters(text), ''];
  const count = limit < 0 ? pieces.length : limit + 1;
  return join(pieces.slice(0, count), to) + pieces.slice(count).join('');
}

function joinList(list: List, separator = ''): string {
  return join(
    itemsOf(list).map((item) => asKind(item, 'string')),
    separator,
  );
}

function trim(text: string): string {
  let start = 0;
  let end = text.length;
  for (; start < end && SPACE.test(text.charAt(start)); start++) spend(2);
  for (; start < end && SPACE.test(text.charAt(end - 1)); end--) spend(2);
  return text.slice(start, end);
}

function rewrite(text: string, pattern: RegExp, change: (found: string) => string): string {
  spend(5 + text.length * 3);
  return text.replace(pattern, change);
}

function changeCase(text: string, method: 'toLowerCase' | 'toUpperCase'): string {
  spend(text.length >> 3);
  if (!/[\u0080-\uffff]/.test(text)) return text[method]();
  return rewrite(text, /[A-Za-z]+/g, (run) => run[method]());
}

function quote(text: string): string {
  const escape = (found: string): string => `\\${'abtnvfr'[found.charCodeAt(0) - 7] ?? found}`;
  // oxlint-disable-next-line no-control-regex
  return `"${rewrite(text, /[\x07-\r"\\]/g, escape)}"`;
}

export const STRINGS: Overload[] = [
  ...['size', '.size'].flatMap((name) => [
    overload(name, ['string'], (text) => BigInt(size(text))),
    overload(name, ['list'], (list) => BigInt(list.size)),
    overload(name, ['map'], (map) => BigInt(map.size())),
    overload(name, ['bytes'], ({ value }) => BigInt(value.length)),
  ]),
  ...(['indexOf', 'lastIndexOf'] as const).flatMap((method) => [
    overload(`.${method}`, ['string', 'string'], (text, part) => search(method, text, part)),
    overload(`.${method}`, ['string', 'string', 'int'], (text, part, at) => search(method, text, part, at)),
  ]),
  overload('.contains', ['string', 'string'], (text, part) => {
    chargeSearch(text, part);
    return text.includes(part);
  }),
  overload('.startsWith', ['string', 'string'], (text, part) => text.startsWith(part)),
  overload('.endsWith', ['string', 'string'], (text, part) => text.endsWith(part)),
  overload('.charAt', ['string', 'int'], (text, at) => slice(substring(text, at), 0, 1)),
  overload('.substring', ['string', 'int'], substring),
  overload('.substring', ['string', 'int', 'int'], substring),
  overload('.lowerAscii', ['string'], (text) => changeCase(text, 'toLowerCase')),
  overload('.upperAscii', ['string'], (text) => changeCase(text, 'toUpperCase')),
  overload('.trim', ['string'], trim),
  overload('.replace', ['string', 'string', 'string'], replace),
  overload('.replace', ['string', 'string', 'string', 'int'], (text, from, to, n) =>
    replace(text, from, to, Number(n)),
  ),
  overload('.split', ['string', 'string'], (text, separator) => new ValueList(split(text, separator))),
  overload(
    '.split',
    ['string', 'string', 'int'],
    (text, separator, n) => new ValueList(split(text, separator, Number(n))),
  ),
  overload('.join', ['list'], joinList),
  overload('.join', ['list', 'string'], joinList),
  overload('strings.quote', ['string'], quote),
];
