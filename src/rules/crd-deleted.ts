import { anyObject } from './shared/any-object.ts';
import type { Rule } from './types.ts';

export const crdDeleted: Rule = {
  id: 'crd-deleted',
  kind: 'data',
  action: 'deny-if-used',
  advice:
    'Delete the objects first if they should go. To keep them, keep the CRD: in a chart, annotate its template with helm.sh/resource-policy: keep.',
  *onDelete(crd) {
    // An earlier deletion went through, and its cleanup cannot be stopped.
    if (crd.metadata.deletionTimestamp) return;
    yield { summary: 'the CRD would be deleted', probe: anyObject('so would'), silent: 'if-unused' };
  },
};
