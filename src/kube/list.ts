import { objectName } from '../crd/objects.ts';
import type { KubeObject } from '../crd/types.ts';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

export interface ListOptions {
  /** Leaves out everything but `metadata`, which is far cheaper for large objects. */
  metadataOnly?: boolean;
  firstPageSize?: number;
  /** For objects whose sizes differ so much that one page says little about the next. */
  maxPageSize?: number;
  labelSelector?: string;
  /** Reads integers past 2^53 as bigints. */
  exact?: boolean;
  /** Lists the collection as it was then. Fails with 410 once etcd has compacted that far. */
  resourceVersion?: string;
  signal?: AbortSignal;
}

export interface Page<T> {
  items: T[];
  /** How many objects follow this page, when the API server says. */
  remaining: number | undefined;
  resourceVersion: string;
}

interface ListBody<T> {
  items: T[] | null;
  metadata: { continue?: string; remainingItemCount?: number; resourceVersion: string };
}

export const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** Pages are sized by bytes: large enough to hide the round trip, small enough to parse in a few milliseconds. */
const PAGE_BYTES = 1_500_000;
const MAX_PAGE_SIZE = 1000;
const FIRST_PAGE_SIZE = 50;
const MAX_RESTARTS = 5;

/** Lists a collection with one page in memory at a time. */
export async function* listPages<T = KubeObject>(
  client: KubeClient,
  path: string,
  options: ListOptions = {},
): AsyncGenerator<Page<T>> {
  const {
    metadataOnly,
    maxPageSize = MAX_PAGE_SIZE,
    labelSelector,
    exact,
    resourceVersion,
    signal,
  } = options;
  const accept = metadataOnly ? METADATA_LIST : undefined;
  let limit = Math.min(options.firstPageSize ?? FIRST_PAGE_SIZE, maxPageSize);
  let token: string | undefined;
  let restarts = 0;
  let lastKey = '';
  for (;;) {
    try {
      const past = resourceVersion && !token && { resourceVersion, resourceVersionMatch: 'Exact' };
      const query = { limit, continue: token, labelSelector, ...past };
      const { body, bytes } = await client.exchange<ListBody<T>>(path, { query, accept, exact, signal });
      const listed = body.items ?? [];
      token = body.metadata.continue || undefined;
      limit = Math.max(1, Math.min(maxPageSize, Math.floor((PAGE_BYTES * listed.length) / bytes)));
      // Objects come in the order of their keys, so a list that started again skips what it already gave.
      const items = restarts > 0 ? listed.filter((item) => keyOf(item) > lastKey) : listed;
      const last = items.at(-1);
      if (last) lastKey = keyOf(last);
      const remaining = token ? body.metadata.remainingItemCount : 0;
      yield { items, remaining, resourceVersion: body.metadata.resourceVersion };
      if (!token) return;
    } catch (error) {
      if (!hasStatus(error, 410) || !token || resourceVersion) throw error;
      // An expired token usually comes back with a fresh one that goes on from the same key in a newer snapshot.
      const renewed = error.details.metadata?.continue;
      token = renewed && renewed !== token ? renewed : undefined;
      if (!token && ++restarts > MAX_RESTARTS) throw error;
    }
  }
}

function keyOf(item: unknown): string {
  return objectName(item as KubeObject);
}
