import type { Crd } from '../crd/types.ts';
import { ROOT } from '../schema/path.ts';
import type { Rule } from './types.ts';

/** While a CRD has it, the API server deletes the objects and waits for them to go. */
const CLEANUP_FINALIZER = 'customresourcecleanup.apiextensions.k8s.io';

export const objectsStranded: Rule = {
  id: 'objects-stranded',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, after }) {
    if (!before.metadata.deletionTimestamp || !awaitsCleanup(before) || awaitsCleanup(after)) return;
    // The API server's own removal says, in the same write, that the cleanup is over.
    if (after.status?.conditions?.some(({ type, status }) => type === 'Terminating' && status === 'False'))
      return;
    yield {
      message: { key: 'objects-stranded' },
      advice: { key: 'advise-finalizers', crd: before.metadata.name },
      probe: { path: ROOT, harm: 'exists', stopsEarly: true, prepare: () => () => true },
      silent: 'if-unused',
    };
  },
};

function awaitsCleanup({ metadata }: Crd): boolean {
  return metadata.finalizers?.includes(CLEANUP_FINALIZER) ?? false;
}
