import { BOUNDS, tightenedBounds } from '../schema/constraints.ts';
import { rejectedDefaults, rejections, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const boundsTightened: Rule = validationRule('bounds-tightened', BOUNDS, function* (place) {
  yield* rejections(place, tightenedBounds);
  if ((place.after.schema.maxProperties ?? 0) >= (place.before.schema.maxProperties ?? Infinity)) {
    yield* rejectedDefaults(place, 'maxProperties');
  }
});
