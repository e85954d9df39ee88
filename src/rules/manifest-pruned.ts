import type { Rule } from './types.ts';

/** Raised where manifests are in view: a request about a CRD does not show them. */
export const manifestPruned: Rule = {
  id: 'manifest-pruned',
  kind: 'notice',
  action: 'warn',
};
