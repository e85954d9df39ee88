import type { Rule } from './types.ts';

export const subresourceChanged: Rule = {
  id: 'subresource-changed',
  kind: 'notice',
  action: 'warn',
};
