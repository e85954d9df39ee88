import { changedFormat } from '../schema/constraints.ts';
import { rejections, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const formatChanged: Rule = validationRule('format-changed', (place) =>
  rejections(place, changedFormat),
);
