import { ITEMS } from '../schema/path.ts';
import { typeName } from '../schema/value-types.ts';
import { validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const nullableRemoved: Rule = validationRule('nullable-removed', function* ({ step, before, after }) {
  if (!before.schema.nullable || after.schema.nullable) return;
  // The API server replaces such a null with the default, or drops it. In a list it is left to fail the type.
  if (step === ITEMS && after.schema.default == null && typeName(after.schema) === 'any') return;
  yield { summary: 'can no longer be null', verb: 'null in', prepare: () => (value) => value === null };
});
