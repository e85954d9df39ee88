import type { Rule } from './types.ts';

export const deletionPending: Rule = {
  id: 'deletion-pending',
  kind: 'notice',
  action: 'warn',
};
