// Kubernetes stores 64-bit integers, which `JSON.parse` rounds past 2^53. Here those are bigints.
import { randomUUID } from 'node:crypto';

/** 2^53 has 16 digits, so text without such a number needs no second look. */
const LONG_NUMBER = /\d{16}(?:[\s,\]}]|$)/;

/** Strings are matched too, so that the digits in them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Like `JSON.parse`, but a 64-bit integer that a number cannot hold exactly is a bigint. */
export function parseExact(text: string): unknown {
  // Parsed as it is first, so that an error is about the text as it was given.
  const rounded: unknown = JSON.parse(text);
  if (!LONG_NUMBER.test(text)) return rounded;
  const mark = randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    needsBigint(token) ? `"${mark}${token}"` : token,
  );
  if (marked.length === text.length) return rounded;
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** Past 64 bits, Kubernetes has only floats. */
function needsBigint(token: string): boolean {
  if (!/^-?\d{16,19}$/.test(token) || Number.isSafeInteger(Number(token))) return false;
  return BigInt.asIntN(64, BigInt(token)) === BigInt(token);
}

/** Like `JSON.stringify`, but a bigint is written as an integer. */
export function stringifyExact(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // It refuses a bigint. Any other error comes again below.
    const mark = randomUUID();
    const marked = (_key: string, item: unknown): unknown =>
      typeof item === 'bigint' ? `${mark}${item}` : item;
    return JSON.stringify(value, marked, indent).replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  }
}
