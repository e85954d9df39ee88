import { isolate, isSubset, uniqueBy } from '../schema/constraints.ts';
import { admits } from '../schema/value-types.ts';
import { rejectedBy, rejectedDefaults, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

const KEYWORDS = ['x-kubernetes-list-type', 'x-kubernetes-list-map-keys'] as const;

export const listTypeChanged: Rule = validationRule('list-type-changed', KEYWORDS, (place) => {
  const [before, after] = [place.before.schema, place.after.schema];
  const [old, next] = [uniqueBy(before), uniqueBy(after)];
  if (!next || !admits(before, 'array') || (before.maxItems ?? Infinity) <= 1) return [];
  // Items that differ in some keys also differ in more keys, and as a whole.
  const stillUnique = old && (next === 'value' || (old !== 'value' && isSubset(old, next)));
  if (stillUnique) return rejectedDefaults(place, ...KEYWORDS);
  const change = { key: 'unique', keys: next === 'value' ? [] : next } as const;
  return [rejectedBy(place, isolate(change, before, after, ...KEYWORDS))];
});
