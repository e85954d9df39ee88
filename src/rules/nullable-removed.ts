import { losesNull } from './shared/schema-loss.ts';
import { validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const nullableRemoved: Rule = validationRule('nullable-removed', ['nullable'], function* (place) {
  if (losesNull(place))
    yield { summary: 'can no longer be null', verb: 'null in', prepare: () => (value) => value === null };
});
