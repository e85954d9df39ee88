import type { Rule } from './types.ts';

/** Raised where a whole chart is in view: a stale `crds/` sends no request about the CRD. */
export const crdStale: Rule = {
  id: 'crd-stale',
  kind: 'notice',
  action: 'warn',
  advice: 'Helm does not upgrade crds/. Run `crd-guard apply` on the chart.',
};
