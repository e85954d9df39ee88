import { changedFormat, isolate, numberFormat } from '../schema/constraints.ts';
import { rejectedBy, rejections, validationRule } from './shared/validation-rule.ts';
import type { Rule } from './types.ts';

export const formatChanged: Rule = validationRule('format-changed', ['format'], function* (place) {
  yield* rejections(place, changedFormat);
  const [before, after] = [place.before.schema, place.after.schema];
  if (before.format !== after.format && numberFormat(after.type, after.format)) {
    // Only Kubernetes 1.36 and later check these, so on most clusters the change is safe whatever the values.
    const tightening = isolate(
      { key: 'number-format', format: after.format ?? '' },
      before,
      after,
      'type',
      'format',
    );
    yield { ...rejectedBy(place, tightening), silent: 'unless-used' };
  }
});
