import { narrowedTypes } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const typeChanged: Rule = {
  id: 'type-changed',
  kind: 'data',
  action: 'deny-if-used',
  onUpdate: ({ versions }) => versions.flatMap((version) => [...narrowedTypes(version.name, version)]),
};
