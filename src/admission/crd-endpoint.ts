import { assertCrd, MalformedCrd } from '../crd/shape.ts';
import type { Crd } from '../crd/types.ts';
import { judge } from '../review/judge.ts';
import { findInDeletion, findInUpdate } from '../rules/index.ts';
import type { Finding, Memory, Rule } from '../rules/types.ts';
import type { AdmissionRequest } from './admission-review.ts';
import type { Endpoint, GuardContext, Recall } from './feature.ts';

/** Judges updates and deletions of CRDs, and updates of their status. */
export function crdEndpoint({ policy, cluster }: GuardContext, recall: Recall): Endpoint {
  return {
    path: '/validate',
    failsOpen: false,
    async review(request, deadline) {
      const { operation, userInfo: user } = request;
      // Helm 3, OLM and Velero rely on a CREATE reaching the API server's own AlreadyExists.
      if ((operation !== 'UPDATE' && operation !== 'DELETE') || isAboutAnotherResource(request)) return [];
      const before = crdIn(request, 'oldObject');
      const after = operation === 'UPDATE' ? crdIn(request, 'object') : undefined;
      const findings = after
        ? findSafely(before, after, await recall(before, after, deadline))
        : findInDeletion(before);
      const signal = cluster && findings.length > 0 ? deadline() : undefined;
      return [await judge({ before, after, findings }, { policy, user, objects: cluster?.objects, signal })];
    },
  };
}

const INTERNAL_ERROR: Rule = {
  id: 'internal-error',
  kind: 'data',
  action: 'deny',
  advice: 'This is a fault in crd-guard. Check the change yourself, and please report it.',
};

/** A failure becomes a finding, so that it denies and still has the usual ways out: a token or a pause. */
function findSafely(before: Crd, after: Crd, memory: Memory): Finding[] {
  try {
    return findInUpdate(before, after, memory);
  } catch (error) {
    return [{ rule: INTERNAL_ERROR, summary: `the change could not be judged: ${(error as Error).message}` }];
  }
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
