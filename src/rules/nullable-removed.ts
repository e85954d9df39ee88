import { losesNull } from './shared/schema-loss.ts';
import { validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const nullableRemoved: Rule = validationRule('nullable-removed', ['nullable'], function* (place) {
  if (losesNull(place))
    yield { message: { key: 'not-nullable' }, harm: 'null', prepare: () => (value) => value === null };
});
