import { assertCrd, MalformedCrd } from '../crd/shape.ts';
import type { Crd } from '../crd/types.ts';
import { type Change, reviewChange } from '../review/review-change.ts';
import type { AdmissionRequest } from './admission-review.ts';
import type { Endpoint, GuardContext } from './feature.ts';

/** Judges updates and deletions of CRDs, and updates of their status. */
export function crdEndpoint({ policy, cluster, recall }: GuardContext): Endpoint {
  return {
    path: '/validate',
    failsOpen: false,
    async review(request, deadline) {
      const { operation, userInfo: user } = request;
      // Helm 3, OLM and Velero rely on a CREATE reaching the API server's own AlreadyExists.
      if ((operation !== 'UPDATE' && operation !== 'DELETE') || isAboutAnotherResource(request))
        return { verdicts: [] };
      const before = crdIn(request, 'oldObject');
      const after = operation === 'UPDATE' ? crdIn(request, 'object') : undefined;
      const change: Change = after
        ? { type: 'update', before, after, memory: await recall(before, after, deadline) }
        : { type: 'deletion', before };
      return {
        change,
        verdicts: [await reviewChange(change, { policy, user, objects: cluster?.objects, deadline })],
      };
    },
  };
}

/** A webhook configuration that is too wide must not block the rest of the cluster. */
function isAboutAnotherResource({ resource, kind }: AdmissionRequest): boolean {
  const names = [resource?.resource, kind?.kind].filter(Boolean);
  return (
    names.length > 0 &&
    !names.includes('customresourcedefinitions') &&
    !names.includes('CustomResourceDefinition')
  );
}

function crdIn(request: AdmissionRequest, field: 'object' | 'oldObject'): Crd {
  const value = request[field];
  try {
    assertCrd(value);
    return value;
  } catch (error) {
    throw error instanceof MalformedCrd ? new MalformedCrd(`request.${field}: ${error.message}`) : error;
  }
}
