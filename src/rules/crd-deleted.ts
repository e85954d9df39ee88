import { ROOT } from '../schema/path.ts';
import { anyObject } from './shared/any-object.ts';
import type { Finding, Rule } from './types.ts';

export const crdDeleted: Rule = {
  id: 'crd-deleted',
  kind: 'data',
  action: 'deny-if-used',
  *onDelete(crd) {
    // An earlier deletion went through, and its cleanup cannot be stopped.
    if (crd.metadata.deletionTimestamp) return;
    yield {
      message: { key: 'crd-deleted' },
      probe: anyObject('deleted-too'),
      silent: 'if-unused',
      otherwise: {
        message: { key: 'objects-terminating' },
        advice: { key: 'advise-finalizers', crd: crd.metadata.name },
        probe: { path: ROOT, harm: 'terminating', stopsEarly: true, prepare: () => () => true },
      },
    };
  },
};

export function isDeletion({ rule }: Finding): boolean {
  return rule.id === crdDeleted.id;
}
