import type { Rule } from './types.ts';

export const objectsStranded: Rule = {
  id: 'objects-stranded',
  kind: 'data',
  action: 'deny-if-used',
};
