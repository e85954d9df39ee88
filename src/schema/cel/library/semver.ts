import { parseDigits } from '../../../util/duration.ts';
import { cut } from '../../formats/url.ts';
import { order } from '../compare.ts';
import { fail, parsedOnce, spend } from '../evaluation.ts';
import { Box, type Semver } from '../values.ts';
import { overload, type Overload } from './overload.ts';
import { orderingMethods } from './quantity.ts';

// Not the semver package, which takes a leading v or spaces, and stops at 2^53 and at 256 characters.

const NUMERIC = /^\d+$/;
const IDENTIFIER = /^[a-z\d-]+$/i;

function isNumber(text: string): boolean {
  return /^(?:0|[1-9]\d*)$/.test(text) && parseDigits(text) < 2n ** 64n;
}

function parse(text: string): Box<'semver'> | undefined {
  const [version, build] = cut(text, '+');
  const [numbers, tags] = cut(version, '-');
  const core = numbers.split('.');
  const prerelease = version === numbers ? [] : tags.split('.');
  const isValid =
    core.length === 3 &&
    core.every(isNumber) &&
    prerelease.every((tag) => (NUMERIC.test(tag) ? isNumber(tag) : IDENTIFIER.test(tag))) &&
    (version === text || build.split('.').every((tag) => IDENTIFIER.test(tag)));
  return isValid ? new Box('semver', { core: core.map(BigInt), prerelease }, version) : undefined;
}

/** Drops a `v` and leading zeros, and fills in a missing minor or patch number. */
function normalize(text: string): string {
  const parts = text.replace(/^v/, '').split('.');
  const trimmed = parts.map((part, i) => {
    const isRestOfPatch = i === 2 && parts.length > 3;
    if (i > 2 || (part.length < 2 && !isRestOfPatch)) return part;
    return part.replace(/^0*/, '').replace(/^(?!\d)/, '0');
  });
  return [...trimmed, '0', '0'].slice(0, Math.max(3, parts.length)).join('.');
}

const parseStrict = parsedOnce(parse);
const parseNormalized = parsedOnce((text) => parse(normalize(text)));

function toSemver(text: string, normalized = false): Box<'semver'> | undefined {
  return normalized ? parseNormalized(text) : parseStrict(text);
}

function compareTags(a: string, b: string): number {
  spend(8 + a.length + b.length);
  if (NUMERIC.test(a) && NUMERIC.test(b)) return order(BigInt(a), BigInt(b));
  return order(NUMERIC.test(b), NUMERIC.test(a)) || order(a, b);
}

function firstDifference<T>(a: T[], b: T[], compare: (a: T, b: T) => number): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    const result = compare(a[i] as T, b[i] as T);
    if (result !== 0) return result;
  }
  return order(a.length, b.length);
}

function compareVersions(a: Semver, b: Semver): number {
  return (
    firstDifference(a.core, b.core, order) ||
    order(a.prerelease.length === 0, b.prerelease.length === 0) ||
    firstDifference(a.prerelease, b.prerelease, compareTags)
  );
}

export const SEMVER: Overload[] = [
  overload('isSemver', ['string'], (text) => toSemver(text) !== undefined),
  overload('isSemver', ['string', 'bool'], (text, normalized) => toSemver(text, normalized) !== undefined),
  overload('semver', ['string'], (text) => toSemver(text) ?? fail()),
  overload('semver', ['string', 'bool'], (text, normalized) => toSemver(text, normalized) ?? fail()),
  ...['.major', '.minor', '.patch'].map((name, i) =>
    overload(name, ['semver'], ({ value }) => BigInt.asIntN(64, value.core[i] ?? 0n)),
  ),
  ...orderingMethods('semver', compareVersions),
];
