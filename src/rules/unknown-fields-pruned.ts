import { prunedFreeForm } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const unknownFieldsPruned: Rule = {
  id: 'unknown-fields-pruned',
  kind: 'data',
  action: 'deny-if-used',
  onUpdate: ({ versions }) => versions.flatMap((version) => [...prunedFreeForm(version.name, version)]),
};
