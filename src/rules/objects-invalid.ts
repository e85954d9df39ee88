import type { Rule } from './types.ts';

/** Raised by `scan`. */
export const objectsInvalid: Rule = {
  id: 'objects-invalid',
  kind: 'notice',
  action: 'warn',
  advice: 'Edit those objects to fit the schema. As they are, they cannot be restored from a backup.',
};
