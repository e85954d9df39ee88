import { changedFormat, changedPattern, isSubset, narrowedEnum, tightenedBounds } from './constraints.ts';
import { canonicalJson, own, sameJson } from '../util/json.ts';
import type { Schema } from './types.ts';
import { admits, VALUE_TYPES } from './value-types.ts';

export const COMBINATORS = ['allOf', 'anyOf', 'oneOf', 'not'] as const;
export type Combinator = (typeof COMBINATORS)[number];

/** Comparing options pairwise can take any time. Past this many pairs, the live objects decide instead. */
const MAX_COMPARISONS = 2000;

interface Budget {
  left: number;
}

/** Whether every value that passes `before` is sure to pass this combinator of `after`. */
export function stillPasses(
  before: Schema,
  after: Schema,
  combinator: Combinator,
  budget: Budget = { left: MAX_COMPARISONS },
): boolean {
  if (sameJson(before[combinator], after[combinator])) return true;
  const { allOf, anyOf, oneOf, not } = after;
  const follows = (known: Schema, wanted: Schema): boolean => implies(known, wanted, budget);
  switch (combinator) {
    case 'allOf':
      return without(allOf ?? [], before.allOf).every((part) =>
        [before, ...(before.allOf ?? [])].some((old) => follows(old, part)),
      );
    case 'anyOf':
      if (!anyOf?.length || spellsOutTypes(before, anyOf)) return true;
      return [[before], before.anyOf, before.oneOf].some(
        (cases) =>
          cases?.length && without(cases, anyOf).every((old) => anyOf.some((option) => follows(old, option))),
      );
    case 'oneOf':
      return (
        !oneOf?.length ||
        sameJson((before.oneOf ?? []).map(fingerprint).sort(), oneOf.map(fingerprint).sort())
      );
    case 'not':
      return !not || (before.not != null && follows(not, before.not));
  }
}

/** `anyOf: [{type: integer}, {type: string}]` beside int-or-string adds nothing. */
function spellsOutTypes(schema: Schema, options: Schema[]): boolean {
  const bareTypes = options.filter((option) => option.type && Object.keys(option).length === 1);
  return VALUE_TYPES.every(
    (type) => !admits(schema, type) || bareTypes.some((option) => admits(option, type)),
  );
}

function without(options: Schema[], others: Schema[] | undefined): Schema[] {
  const known = new Set(others?.map(fingerprint));
  return options.filter((option) => !known.has(fingerprint(option)));
}

/** Equal for options that differ only in the order of their keys, required names and enum values. */
function fingerprint({ required, enum: values, ...rest }: Schema): string {
  return canonicalJson([rest, required?.toSorted() ?? [], values?.map(canonicalJson).sort() ?? []]);
}

/** Whether passing `before` is sure to mean passing `after`, a schema from inside a combinator. */
function implies(before: Schema, after: Schema, budget: Budget): boolean {
  return (
    budget.left-- > 0 &&
    VALUE_TYPES.every((type) => !admits(before, type) || admits(after, type)) &&
    isSubset(after.required ?? [], before.required ?? []) &&
    [tightenedBounds, narrowedEnum, changedPattern, changedFormat].every(
      (find) => find(before, after).next().done,
    ) &&
    COMBINATORS.every((combinator) => stillPasses(before, after, combinator, budget)) &&
    (!after.items || implies(before.items ?? {}, after.items, budget)) &&
    Object.entries(after.properties ?? {}).every(([name, field]) =>
      implies(own(before.properties, name) ?? {}, field, budget),
    )
  );
}
