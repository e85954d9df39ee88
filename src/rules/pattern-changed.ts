import { changedPattern } from '../schema/constraints.ts';
import { rejections, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const patternChanged: Rule = validationRule('pattern-changed', ['pattern'], (place) =>
  rejections(place, changedPattern),
);
