// Which changes of a constraint can reject a value that passed before. In doubt the answer is "it can".
import { stringFormat } from './formats.ts';
import { canonicalJson, own } from '../util/json.ts';
import type { Schema } from './types.ts';
import { admits } from './value-types.ts';

/** How a constraint got tighter. `values` are JSON texts. */
export type ConstraintChange =
  | {
      key: 'bound';
      keyword: string;
      from: number | null;
      to: number | null;
      wasExclusive?: boolean;
      isExclusive?: boolean;
    }
  | { key: 'enum'; values: string[] }
  | { key: 'pattern'; pattern: string }
  | { key: 'format'; format: string };

/** One constraint in its old and its new form, each a schema of its own that a value can be tested against. */
export interface Tightening<Change = ConstraintChange> {
  change: Change;
  before: Schema;
  after: Schema;
}

const SIZES = [
  ['string', 'minLength', 'maxLength'],
  ['array', 'minItems', 'maxItems'],
  ['object', 'minProperties', 'maxProperties'],
] as const;

const RANGE = [
  ['minimum', 'exclusiveMinimum', 1],
  ['maximum', 'exclusiveMaximum', -1],
] as const;

export const BOUNDS: readonly (keyof Schema)[] = [
  ...SIZES.flatMap(([, min, max]) => [min, max]),
  ...RANGE.map(([limit]) => limit),
  'multipleOf',
];

/** Formats that accept all that another does. */
const WIDER_FORMAT: Record<string, string> = {
  uuid3: 'uuid',
  uuid4: 'uuid',
  uuid5: 'uuid',
  isbn10: 'isbn',
  isbn13: 'isbn',
  k8sshortname: 'k8slongname',
};

export function isolate<const Change>(
  change: Change,
  before: Schema,
  after: Schema,
  ...keywords: (keyof Schema)[]
): Tightening<Change> {
  const pick = (schema: Schema): Schema => Object.fromEntries(keywords.map((key) => [key, schema[key]]));
  return { change, before: pick(before), after: pick(after) };
}

export function* tightenedBounds(before: Schema, after: Schema): Generator<Tightening> {
  const bound = (keyword: keyof Schema & `m${string}`): Extract<ConstraintChange, { key: 'bound' }> => ({
    key: 'bound',
    keyword,
    from: before[keyword] ?? null,
    to: after[keyword] ?? null,
  });
  const changeOf = (keyword: keyof Schema & `m${string}`): Tightening =>
    isolate(bound(keyword), before, after, keyword);

  for (const [type, min, max] of SIZES) {
    if (!admits(before, type)) continue;
    const [least, most] = [after[min] ?? 0, after[max] ?? Infinity];
    const hasLength = (test: (length: number) => boolean): boolean =>
      type !== 'string' ||
      mayHold(before, (value) => typeof value === 'string' && test(Array.from(value).length));
    if (least > (before[min] ?? 0) && hasLength((length) => length < least)) yield changeOf(min);
    if (most < (before[max] ?? Infinity) && hasLength((length) => length > most)) yield changeOf(max);
  }
  if (!admits(before, 'integer')) return;

  const wholeOnly = !admits(before, 'number');
  for (const [limit, exclusive, inwards] of RANGE) {
    if (after[limit] == null) continue;
    const edge = (schema: Schema): number => inwards * (schema[limit] ?? -inwards * Infinity);
    // Among whole numbers, "above 0" and "at least 1" are the same bound.
    const wholeEdge = (schema: Schema): number => Math.trunc(edge(schema)) + (schema[exclusive] ? 1 : 0);
    const losesFractions =
      edge(after) > edge(before) || (edge(after) === edge(before) && after[exclusive] && !before[exclusive]);
    if (wholeEdge(after) <= wholeEdge(before) && (wholeOnly || !losesFractions)) continue;
    const isOutside = (value: number): boolean =>
      inwards * value < edge(after) || (inwards * value === edge(after) && after[exclusive] === true);
    if (!mayHold(before, (value) => typeof value === 'number' && isOutside(value))) continue;
    const change = {
      ...bound(limit),
      wasExclusive: Boolean(before[exclusive]),
      isExclusive: Boolean(after[exclusive]),
    };
    yield isolate(change, before, after, limit, exclusive);
  }
  const [old, next] = [before.multipleOf ?? (wholeOnly ? 1 : NaN), after.multipleOf];
  if (next == null || next === old) return;
  // The API server cuts a factor's fraction off before it tests a whole number, so under 1 none passes.
  const keepsWholeNumbers = old < 1 || Math.trunc(old) % Math.trunc(next) === 0;
  if (!Number.isInteger(old / next) || !keepsWholeNumbers) yield changeOf('multipleOf');
}

/** An enum lists all that a place can hold, so a new constraint that its values meet rejects nothing. */
function mayHold(schema: Schema, isRejected: (value: unknown) => boolean): boolean {
  return !schema.enum?.length || schema.enum.some(isRejected);
}

export function* narrowedEnum(before: Schema, after: Schema): Generator<Tightening> {
  if (!after.enum?.length) return;
  const allowed = new Set(after.enum.map(canonicalJson));
  const isBoolean = before.type === 'boolean' && !before.nullable;
  const possible = before.enum?.length ? before.enum : isBoolean ? [true, false] : undefined;
  if (possible?.every((value) => allowed.has(canonicalJson(value)))) return;
  // The values that go are not named: they are what the affected objects hold.
  yield isolate({ key: 'enum', values: [...allowed] }, before, after, 'enum');
}

export function* changedPattern(before: Schema, after: Schema): Generator<Tightening> {
  const { pattern } = after;
  if (!pattern || pattern === '.*' || pattern === before.pattern || !admits(before, 'string')) return;
  if (before.pattern && onlyAddsWords(before.pattern, pattern)) return;
  yield isolate({ key: 'pattern', pattern }, before, after, 'pattern');
}

/** Recognises `^(a|b)$` growing to `^(a|b|c)$`, the one loosening of a pattern that is both common and plain. */
function onlyAddsWords(before: string, after: string): boolean {
  const wordList = /^((?:\^|\(\?i\))*\(?(?:\?:)?)([\w|-]+)(\)?\$?)$/;
  const [, start, words, end] = wordList.exec(before) ?? [];
  const [, newStart, newWords, newEnd] = wordList.exec(after) ?? [];
  if (!words || !newWords || start !== newStart || end !== newEnd || !end?.startsWith(')')) return false;
  return isSubset(words.split('|'), newWords.split('|'));
}

export function* changedFormat(before: Schema, after: Schema): Generator<Tightening> {
  const [old, next] = [before, after].map(({ format }) => format?.replaceAll('-', '') ?? '') as [
    string,
    string,
  ];
  if (old === next || own(WIDER_FORMAT, old) === next) return;
  const fits = stringFormat(next);
  if (!fits || !admits(before, 'string') || !admits(after, 'string')) return;
  if (!mayHold(before, (value) => typeof value === 'string' && !fits(value))) return;
  yield isolate({ key: 'format', format: after.format ?? '' }, before, after, 'format');
}

/** The check of a format that narrows a numeric type. `int64` and `double` narrow nothing. */
export function numberFormat(
  type: string | undefined,
  format: string | undefined,
): ((value: number) => boolean) | undefined {
  if (type === 'integer' && format === 'int32') return (value) => value === (value | 0);
  if (type === 'number' && format === 'float') return (value) => Number.isFinite(Math.fround(value));
  return undefined;
}

/** The fields that make an item of the list unique: all of it for a set, undefined where repeats are fine. */
export function uniqueBy(schema: Schema): readonly string[] | 'value' | undefined {
  const type = schema['x-kubernetes-list-type'];
  return type === 'set' ? 'value' : type === 'map' ? (schema['x-kubernetes-list-map-keys'] ?? []) : undefined;
}

export function requiredFields(schema: Schema): readonly string[] {
  const declared = schema.required ?? [];
  return schema['x-kubernetes-embedded-resource']
    ? [...new Set([...declared, 'apiVersion', 'kind'])]
    : declared;
}

export function isSubset(part: readonly string[], whole: readonly string[]): boolean {
  const members = new Set(whole);
  return part.every((name) => members.has(name));
}
