import { RE2JS } from 're2js';
import { own } from '../util/json.ts';

/** Go also takes these long names of Unicode classes, and any name in any case. re2js takes neither. */
const CLASS_ALIASES: Record<string, string> = {
  letter: 'L',
  uppercaseletter: 'Lu',
  lowercaseletter: 'Ll',
  titlecaseletter: 'Lt',
  modifierletter: 'Lm',
  otherletter: 'Lo',
  mark: 'M',
  number: 'N',
  decimalnumber: 'Nd',
  digit: 'Nd',
  punctuation: 'P',
  punct: 'P',
  symbol: 'S',
  separator: 'Z',
  spaceseparator: 'Zs',
  control: 'Cc',
  cntrl: 'Cc',
  other: 'C',
};

/** An unanchored search with Go's RE2 syntax, in linear time. Throws on an invalid pattern. */
export function compileRegex(pattern: string): { test(text: string): boolean } {
  const compiled = RE2JS.compile(pattern.replace(/(\\[pP]\{\^?)([\w -]+)\}|\\./gs, respellClass));
  return { test: (text) => compiled.test(text) };
}

function respellClass(escape: string, opening: string | undefined, name: string): string {
  if (!opening) return escape;
  const lower = name.toLowerCase();
  const capitalized = name.includes('_') ? name : lower.charAt(0).toUpperCase() + lower.slice(1);
  return `${opening}${own(CLASS_ALIASES, lower.replace(/[_ -]/g, '')) ?? capitalized}}`;
}
