import type { Rule } from './types.ts';

/** Raised by `scan`. */
export const objectsUnlistable: Rule = {
  id: 'objects-unlistable',
  kind: 'notice',
  action: 'warn',
  advice: 'Serve every stored version again, and repair the conversion webhook if there is one.',
};
