import { narrowedTypes } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const typeChanged: Rule = {
  id: 'type-changed',
  kind: 'data',
  action: 'deny-if-used',
  advice: 'Keep the type and add a new field for the new one, or clear the field in those objects first.',
  onUpdate: ({ versions }) => versions.flatMap((version) => [...narrowedTypes(version.name, version)]),
};
