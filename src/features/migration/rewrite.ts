import { createRepair } from '../../crd/managed-fields.ts';
import type { Crd, KubeObject, ManagedFieldsEntry, ObjectMeta } from '../../crd/types.ts';
import type { KubeClient, RequestOptions } from '../../kube/client.ts';
import { KubeError } from '../../kube/errors.ts';
import { METADATA_ONLY } from '../../kube/list.ts';
import { objectPath } from '../../kube/paths.ts';
import { describeRefusal } from '../../kube/refusal.ts';
import { sameJson } from '../../util/json.ts';
import { backoff, retry } from '../../util/retry.ts';

export type Rewritten = 'rewritten' | 'repaired' | 'gone' | 'skipped' | { failed: string };

export interface RewriteOptions {
  /** The version to write through. */
  version: string;
  /** Leaves alone the objects whose managedFields need no repair. */
  repairOnly: boolean;
  dryRun: boolean;
}

const MAX_ATTEMPTS = 8;
const MAX_SERVER_ERRORS = 4;

/** Gives the function that has the API server store one object anew. Only a fault that all would share throws. */
export function createRewriter(
  client: KubeClient,
  crd: Crd,
  { version, repairOnly, dryRun }: RewriteOptions,
): (listed: ObjectMeta) => Promise<Rewritten> {
  const repair = createRepair(crd);
  // The patches hold no fields to validate, and the API server then decodes each object only once.
  const query = { fieldManager: 'crd-guard', fieldValidation: 'Ignore', dryRun: dryRun ? 'All' : undefined };
  const patch = (path: string, options: RequestOptions): Promise<unknown> =>
    retry(
      () => client.request(path, { method: 'PATCH', query, accept: METADATA_ONLY, ...options }),
      (error, failures) =>
        isServerError(error) && failures < MAX_SERVER_ERRORS ? backoff(failures, 200, 800) : undefined,
    );

  async function rewrite(metadata: ObjectMeta, attempt: number): Promise<Rewritten> {
    const path = objectPath(crd, version, metadata);
    const repaired = repair(metadata);
    if (repairOnly && !repaired) return 'skipped';
    try {
      await patch(path, patchFor(metadata, repaired));
      return repaired ? 'repaired' : 'rewritten';
    } catch (error) {
      if (!(error instanceof KubeError) || error.status === 0) throw error;
      assertMayPatch(crd, error);
      if (isServerError(error)) return { failed: describeRefusal(error) };
      // A 404 may also be about the namespace, so only a read shows that the object is gone.
      const fresh = await client
        .find<KubeObject>(path, { accept: METADATA_ONLY })
        .catch(() => ({ metadata }));
      if (!fresh) return 'gone';
      const wasRace = error.status === 409 || !sameJson(fresh.metadata.managedFields, metadata.managedFields);
      return wasRace && attempt < MAX_ATTEMPTS
        ? rewrite(fresh.metadata, attempt + 1)
        : { failed: describeRefusal(error) };
    }
  }
  return (listed) => rewrite(listed, 1);
}

/** A missing right would stop the write of every object. */
export function assertMayPatch({ metadata }: Crd, { status, message }: KubeError): void {
  if (status === 401 || (status === 403 && message.includes('cannot patch resource')))
    throw new Error(
      `no permission to patch ${metadata.name}; ask for get, list and patch in every namespace`,
    );
}

function isServerError(error: unknown): boolean {
  return error instanceof KubeError && (error.status === 0 || error.status === 429 || error.status >= 500);
}

/**
 * Neither patch carries content, so neither can undo another client's write. The repair depends on managedFields
 * alone, not on the resourceVersion, so that it also gets through on an object that is written all the time.
 */
function patchFor({ managedFields }: ObjectMeta, repaired: ManagedFieldsEntry[] | undefined): RequestOptions {
  if (!repaired) return { body: {} };
  const path = '/metadata/managedFields';
  return {
    contentType: 'application/json-patch+json',
    body: [
      { op: 'test', path, value: managedFields },
      { op: 'replace', path, value: repaired },
    ],
  };
}
