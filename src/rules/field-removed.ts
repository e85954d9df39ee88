import { removedFields } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const fieldRemoved: Rule = {
  id: 'field-removed',
  kind: 'data',
  action: 'deny',
  onUpdate: ({ versions }) => versions.flatMap((version) => removedFields(version.name, version)),
};
