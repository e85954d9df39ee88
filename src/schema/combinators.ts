import { changedFormat, changedPattern, isSubset, narrowedEnum, tightenedBounds } from './constraints.ts';
import { own } from './json.ts';
import type { Schema } from './types.ts';
import { admits, VALUE_TYPES } from './value-types.ts';

export const COMBINATORS = ['allOf', 'anyOf', 'oneOf', 'not'] as const;
export type Combinator = (typeof COMBINATORS)[number];

/** Whether every value that passes `before` is sure to pass this combinator of `after`. */
export function stillPasses(before: Schema, after: Schema, combinator: Combinator): boolean {
  const { allOf, anyOf, oneOf, not } = after;
  switch (combinator) {
    case 'allOf':
      return (allOf ?? []).every(
        (part) => implies(before, part) || before.allOf?.some((old) => implies(old, part)),
      );
    case 'anyOf':
      if (!anyOf?.length || spellsOutTypes(before, anyOf)) return true;
      return [[before], before.anyOf, before.oneOf].some(
        (cases) => cases?.length && cases.every((old) => anyOf.some((option) => implies(old, option))),
      );
    case 'oneOf':
      return !oneOf?.length || sameOptions(before.oneOf ?? [], oneOf);
    case 'not':
      return !not || (before.not != null && implies(not, before.not));
  }
}

/** `anyOf: [{type: integer}, {type: string}]` beside int-or-string adds nothing. */
function spellsOutTypes(schema: Schema, options: Schema[]): boolean {
  const bareTypes = options.filter((option) => option.type && Object.keys(option).length === 1);
  return VALUE_TYPES.every(
    (type) => !admits(schema, type) || bareTypes.some((option) => admits(option, type)),
  );
}

function sameOptions(before: Schema[], after: Schema[]): boolean {
  const unmatched = [...after];
  for (const old of before) {
    const index = unmatched.findIndex((option) => implies(old, option) && implies(option, old));
    if (index < 0) return false;
    unmatched.splice(index, 1);
  }
  return unmatched.length === 0;
}

/** Whether passing `before` is sure to mean passing `after`, a schema from inside a combinator. */
function implies(before: Schema, after: Schema): boolean {
  return (
    VALUE_TYPES.every((type) => !admits(before, type) || admits(after, type)) &&
    isSubset(after.required ?? [], before.required ?? []) &&
    [tightenedBounds, narrowedEnum, changedPattern, changedFormat].every(
      (find) => find(before, after).next().done,
    ) &&
    COMBINATORS.every((combinator) => stillPasses(before, after, combinator)) &&
    (!after.items || implies(before.items ?? {}, after.items)) &&
    Object.entries(after.properties ?? {}).every(([name, field]) =>
      implies(own(before.properties, name) ?? {}, field),
    )
  );
}
