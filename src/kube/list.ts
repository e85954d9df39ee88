import type { IncomingMessage } from 'node:http';
import { objectName } from '../crd/objects.ts';
import type { KubeObject } from '../crd/types.ts';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';
import { type ListMetadata, type Piece, readPieces } from './list-body.ts';

export interface ListOptions {
  /** Leaves out everything but `metadata`, which is far cheaper for large objects. */
  metadataOnly?: boolean;
  firstPageSize?: number;
  /** For objects whose sizes differ so much that one page says little about the next. */
  maxPageSize?: number;
  /**
   * Asks for all objects in one request, which the API server answers by the schema that it had then. It allows the
   * request a minute. Only the last page has a `resourceVersion`.
   */
  atOnce?: boolean;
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

export const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** Requests are sized by bytes: large enough to hide the round trip, small enough to parse in a few milliseconds. */
const PAGE_BYTES = 1_500_000;
const MAX_PAGE_SIZE = 1000;
const FIRST_PAGE_SIZE = 50;
/** In a row, with no object gained. */
const MAX_FAILURES = 4;

/** Lists a collection in pages of a few megabytes at most, whatever the sizes of its objects. */
export async function* listPages<T = KubeObject>(
  client: KubeClient,
  path: string,
  options: ListOptions = {},
): AsyncGenerator<Page<T>> {
  const { metadataOnly, labelSelector, exact, atOnce, signal } = options;
  const cursor = new Cursor<T>(options);
  const ask = (): Promise<IncomingMessage> => {
    const accept = metadataOnly ? METADATA_LIST : undefined;
    return client.open(path, { query: { ...cursor.query(), labelSelector }, accept, signal });
  };
  let ahead: Promise<IncomingMessage> | undefined;
  try {
    for (let requests = 1; !cursor.isAtEnd; requests++) {
      const response = ahead ?? ask();
      ahead = undefined;
      try {
        for await (const piece of readPieces<T>(await response, exact)) {
          if (!piece.metadata && !atOnce && cursor.startSmaller()) break;
          const page = cursor.advance(piece);
          // The API server prepares the next page while this one is used. Many callers want only the first.
          if (piece.metadata && !cursor.isAtEnd && requests > 1) (ahead = ask()).catch(() => {});
          yield page;
        }
      } catch (error) {
        if (signal?.aborted || !cursor.recoverFrom(error)) throw error;
      }
    }
  } finally {
    ahead?.then((response) => response.destroy()).catch(() => {});
  }
}

/** How far a list has come, and what to ask for next. */
class Cursor<T> {
  isAtEnd = false;
  private limit: number;
  private token: string | undefined;
  private resourceVersion = '';
  private remaining: number | undefined;
  /** Objects come in the order of their keys, so a request that is made again skips what it already gave. */
  private lastKey = '';
  private isRepeating = false;
  private failures = 0;
  /** Of the response that is being read. */
  private read = { items: 0, bytes: 0 };

  constructor(private readonly options: ListOptions) {
    this.limit = Math.min(options.firstPageSize ?? FIRST_PAGE_SIZE, options.maxPageSize ?? MAX_PAGE_SIZE);
  }

  query(): Record<string, string | number | undefined> {
    const { resourceVersion, atOnce } = this.options;
    const past = resourceVersion && !this.token && { resourceVersion, resourceVersionMatch: 'Exact' };
    this.read = { items: 0, bytes: 0 };
    return { limit: atOnce ? undefined : this.limit, continue: this.token, ...past };
  }

  /** The first page must tell the resourceVersion, which comes at the end of a response. */
  startSmaller(): boolean {
    if (this.resourceVersion || this.limit === 1) return false;
    this.limit = 1;
    return true;
  }

  advance(piece: Piece<T>): Page<T> {
    // Taken out of the piece, so that a caller who lets go of the page frees them.
    let items = piece.items.splice(0);
    this.read.items += items.length;
    this.read.bytes += piece.bytes;
    if (this.isRepeating) items = items.filter((item) => keyOf(item) > this.lastKey);
    const last = items.at(-1);
    if (last) Object.assign(this, { lastKey: keyOf(last), isRepeating: false, failures: 0 });
    if (piece.metadata) this.endResponse(piece.metadata);
    else this.remaining &&= Math.max(1, this.remaining - items.length);
    return { items, remaining: this.remaining, resourceVersion: this.resourceVersion };
  }

  /** Whether the list can go on. */
  recoverFrom(error: unknown): boolean {
    if (!this.token || ++this.failures > MAX_FAILURES) return false;
    this.isRepeating = true;
    if (hasStatus(error, 410) && !this.options.resourceVersion) {
      // An expired token usually comes back with a fresh one that goes on from the same key in a newer snapshot.
      const renewed = error.details.metadata?.continue;
      this.token = renewed && renewed !== this.token ? renewed : undefined;
      return true;
    }
    // The page may have been too large for a conversion webhook, or for the minute that a response may take.
    this.limit = Math.ceil(this.limit / 8);
    return hasStatus(error, 0, 500, 502, 503, 504);
  }

  private endResponse({ continue: token, remainingItemCount, resourceVersion }: ListMetadata): void {
    const fitting = Math.floor((PAGE_BYTES * this.read.items) / this.read.bytes);
    this.limit = Math.max(1, Math.min(this.options.maxPageSize ?? MAX_PAGE_SIZE, fitting));
    this.token = token || undefined;
    this.isAtEnd = !token;
    this.remaining = token ? remainingItemCount : 0;
    this.resourceVersion = resourceVersion;
  }
}

function keyOf(item: unknown): string {
  return objectName(item as KubeObject);
}
