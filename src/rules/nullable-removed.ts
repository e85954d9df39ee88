import { validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const nullableRemoved: Rule = validationRule('nullable-removed', function* ({ before, after }) {
  if (!before.schema.nullable || after.schema.nullable) return;
  // The API server drops such a null, replaces it with the default, or, in a list, rejects it.
  yield { summary: 'can no longer be null', verb: 'null in', prepare: () => (value) => value === null };
});
