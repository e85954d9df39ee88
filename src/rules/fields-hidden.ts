import type { Rule } from './types.ts';

export const fieldsHidden: Rule = {
  id: 'fields-hidden',
  kind: 'notice',
  action: 'warn',
};
