import { narrowedEnum } from '../schema/constraints.ts';
import { rejectedDefaults, rejections, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const enumNarrowed: Rule = validationRule('enum-narrowed', ['enum'], (place) => {
  const found = rejections(place, narrowedEnum);
  return found.length > 0 ? found : rejectedDefaults(place, 'enum');
});
