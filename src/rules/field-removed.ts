import { removedFields } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const fieldRemoved: Rule = {
  id: 'field-removed',
  kind: 'data',
  action: 'deny',
  // A release that added a field must be able to fail and go back.
  actionOnReturn: 'deny-if-used',
  *onUpdate({ versions }) {
    for (const version of versions) yield* removedFields(version.name, version);
  },
};
