import { removedFields } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const fieldRemoved: Rule = {
  id: 'field-removed',
  kind: 'data',
  action: 'deny',
  advice: 'Keep the field in the schema, or make sure that no object or client needs it.',
  onUpdate: ({ versions }) => versions.flatMap((version) => removedFields(version.name, version)),
};
