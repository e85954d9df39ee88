import type { Rule } from './types.ts';

/** Raised by `scan`. */
export const crdUnprotected: Rule = {
  id: 'crd-unprotected',
  kind: 'notice',
  action: 'warn',
  advice: "Annotate the CRD's template with helm.sh/resource-policy: keep, and upgrade the release.",
};
