import { COMBINATORS, stillPasses } from '../schema/combinators.ts';
import type { Place } from '../schema/compare.ts';
import { isolate } from '../schema/constraints.ts';
import { canonicalJson } from '../util/json.ts';
import { fieldSlot } from '../schema/slot.ts';
import type { Schema } from '../schema/types.ts';
import { rejectedBy, rejectedDefaults, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const combinatorChanged: Rule = validationRule('combinator-changed', COMBINATORS, function* (place) {
  const [before, after] = [place.before.schema, place.after.schema];
  for (const combinator of COMBINATORS) {
    if (after[combinator] == null) continue;
    if (stillPasses(before, after, combinator) || (combinator === 'oneOf' && onlyGainsNewOptions(place))) {
      yield* rejectedDefaults(place, combinator);
    } else {
      const change = { key: 'combinator', combinator, schema: canonicalJson(after[combinator]) } as const;
      yield rejectedBy(place, isolate(change, before, after, combinator));
    }
  }
});

/** An added option that requires a new field matches no existing object, so it cannot make a second match. */
function onlyGainsNewOptions({ before, after }: Place): boolean {
  const canMatch = (option: Schema): boolean =>
    (option.required ?? []).every((name) => fieldSlot(before, name));
  const oneOf = after.schema.oneOf?.filter(canMatch);
  return Boolean(oneOf?.length) && stillPasses(before.schema, { oneOf }, 'oneOf');
}
