import { requiredFields } from '../schema/constraints.ts';
import { isObject, own } from '../schema/json.ts';
import { fieldSlot, impliedFields } from '../schema/slot.ts';
import { admits } from '../schema/value-types.ts';
import { validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const requiredAdded: Rule = validationRule('required-added', function* ({ parent, before, after }) {
  if (!admits(before.schema, 'object')) return;
  const known = requiredFields(before.schema);
  for (const field of requiredFields(after.schema)) {
    const slot = fieldSlot(after, field);
    const alwaysPresent = slot?.schema.default != null || (!parent && own(impliedFields(after), field));
    if (alwaysPresent || known.includes(field)) continue;
    const survives = (value: unknown): boolean =>
      value !== undefined && slot !== undefined && (value !== null || slot.schema.nullable === true);
    yield {
      field,
      summary: 'is now required',
      verb: 'missing in',
      prepare: () => (value) => isObject(value) && !survives(own(value, field)),
    };
  }
});
