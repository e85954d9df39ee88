import type { KubeObject } from '../crd/types.ts';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

export interface ListOptions {
  /** Leaves out everything but `metadata`, which is far cheaper for large objects. */
  metadataOnly?: boolean;
  firstPageSize?: number;
  labelSelector?: string;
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

export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** Pages are sized by bytes: large enough to hide the round trip, small enough to parse in a few milliseconds. */
const PAGE_BYTES = 1_500_000;
const MAX_PAGE_SIZE = 1000;
const FIRST_PAGE_SIZE = 50;

/** Lists a collection with one page in memory at a time. */
export async function* listPages<T = KubeObject>(
  client: KubeClient,
  path: string,
  { metadataOnly, firstPageSize = FIRST_PAGE_SIZE, labelSelector, signal }: ListOptions = {},
): AsyncGenerator<Page<T>> {
  const accept = metadataOnly ? METADATA_LIST : undefined;
  let limit = firstPageSize;
  let token: string | undefined;
  do {
    try {
      const query = { limit, continue: token, labelSelector };
      const { body, bytes } = await client.exchange<ListBody<T>>(path, { query, accept, signal });
      const items = body.items ?? [];
      token = body.metadata.continue || undefined;
      limit = Math.max(1, Math.min(MAX_PAGE_SIZE, Math.floor((PAGE_BYTES * items.length) / bytes)));
      const remaining = token ? body.metadata.remainingItemCount : 0;
      yield { items, remaining, resourceVersion: body.metadata.resourceVersion };
    } catch (error) {
      // An expired token comes back with a fresh one that goes on from the same key in a newer snapshot.
      const renewed = hasStatus(error, 410) ? error.details.metadata?.continue : undefined;
      if (!renewed || renewed === token) throw error;
      token = renewed;
    }
  } while (token);
}
