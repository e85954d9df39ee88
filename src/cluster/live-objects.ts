import { setTimeout as sleep } from 'node:timers/promises';
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, KubeError } from '../kube/errors.ts';
import { BROKEN_LIST } from '../kube/list-body.ts';
import { type ListOptions, listPages } from '../kube/list.ts';
import { collectionPath } from '../kube/paths.ts';
import { internalFailure } from '../review/inspector.ts';
import { CouldNotLook, type ObjectPage, type ObjectQuery, type ObjectSource } from '../review/objects.ts';
import { Limiter } from '../util/limiter.ts';
import { retry } from '../util/retry.ts';
import { Turns } from '../util/turns.ts';
import type { ExpectGrant } from './reader-role.ts';
import { SchemaLag } from './schema-lag.ts';

/** Most CRDs fit in one small page. They have their own queue, so that they never wait behind a long list. */
const FIRST_PAGES = 16;
/** Long lists take turns by the page. Parsing has one thread, so more at once would only hold more memory. */
const LATER_PAGES = 4;
const TURN_MS = 500;
/** So that a CRD whose lists hang holds few turns, and few of the API server's seats. */
const PAGES_PER_COLLECTION = 2;
const SMALL_PAGE_SIZE = 10;
const NOT_FOUND_ATTEMPTS = 6;
const FORBIDDEN_ATTEMPTS = 12;
const RETRY_STEP_MS = 50;
/** The control plane can be upgraded under a running guard. */
const VERSION_LIFE_MS = 60_000;
const VERSION_WAIT_MS = 1000;

export interface LiveObjectsOptions {
  expectGrant?: ExpectGrant;
  lag?: SchemaLag;
  allObjects?: boolean;
  /** Told how many objects each page has, for a display of progress. */
  onPage?: (crd: Crd, size: number) => void;
}

/** The cluster's objects, listed so that no CRD can use up another's time. */
export class LiveObjects implements ObjectSource {
  readonly allObjects: boolean | undefined;
  private readonly firstPages = new Turns(FIRST_PAGES, TURN_MS);
  private readonly laterPages = new Turns(LATER_PAGES, TURN_MS);
  private readonly collections = new Map<string, { limiter: Limiter; users: number }>();
  private readonly lag: SchemaLag;
  private version: { minor: Promise<number | undefined>; askedAt: number } | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly options: LiveObjectsOptions = {},
  ) {
    this.allObjects = options.allObjects;
    this.lag = options.lag ?? new SchemaLag();
  }

  kubernetesMinor(): Promise<number | undefined> {
    if (!this.version || Date.now() - this.version.askedAt > VERSION_LIFE_MS) {
      const minor = this.client
        .request<{ minor: string; emulationMinor?: string }>('/version', {
          signal: AbortSignal.timeout(VERSION_WAIT_MS),
        })
        // Managed clusters answer `34+`.
        .then(
          (info) => parseInt(info.emulationMinor ?? info.minor) || undefined,
          () => undefined,
        );
      this.version = { minor, askedAt: Date.now() };
    }
    return this.version.minor;
  }

  servedAt(crd: Crd): number {
    return this.lag.servedAt(crd);
  }

  async *pages(crd: Crd, query: ObjectQuery): AsyncGenerator<ObjectPage> {
    const { version, metadataOnly, firstFewMayDo, atOnce, signal } = query;
    const servedAt = this.lag.servedAt(crd);
    if (Date.now() < servedAt && !metadataOnly && (await this.mayHaveObjects(crd, query)))
      await sleep(Math.max(0, servedAt - Date.now()), undefined, { signal });
    const firstPageSize = firstFewMayDo ? SMALL_PAGE_SIZE : undefined;
    for await (const page of this.list(crd, version, { metadataOnly, firstPageSize, atOnce, signal })) {
      this.options.onPage?.(crd, page.items.length);
      yield page;
    }
  }

  /** With no objects, it does not matter which schema is served. */
  private async mayHaveObjects(crd: Crd, { version, signal }: ObjectQuery): Promise<boolean> {
    try {
      for await (const { items } of this.list(crd, version, { metadataOnly: true, firstPageSize: 1, signal }))
        if (items.length > 0) return true;
      return false;
    } catch (error) {
      return (error as CouldNotLook).kind !== 'forbidden';
    }
  }

  /** A turn lasts while the page is fetched and used. */
  private async *list(crd: Crd, version: string, options: ListOptions): AsyncGenerator<ObjectPage> {
    const { signal } = options;
    const path = collectionPath(crd, version);
    const collection = this.collections.get(path) ?? { limiter: new Limiter(PAGES_PER_COLLECTION), users: 0 };
    this.collections.set(path, collection);
    collection.users++;
    const pages = listOnceServed(this.client, crd, version, options, this.options.expectGrant);
    let endTurn: (() => void) | undefined;
    try {
      for (let turns = this.firstPages; ; turns = this.laterPages) {
        const leave = await collection.limiter.acquire(signal);
        let next: IteratorResult<ObjectPage>;
        try {
          endTurn = await turns.take(signal);
          next = await pages.next();
        } finally {
          leave();
        }
        if (next.done) return;
        yield next.value;
        if (next.value.remaining === 0) return;
        endTurn();
      }
    } catch (error) {
      throw explain(error);
    } finally {
      endTurn?.();
      if (--collection.users === 0) this.collections.delete(path);
      await pages.return(undefined);
    }
  }
}

/**
 * The API server starts to serve a new CRD or version a moment after it has stored it, and the guard
 * grants itself a new group a moment after that.
 */
async function* listOnceServed(
  client: KubeClient,
  crd: Crd,
  version: string,
  options: ListOptions,
  expectGrant: ExpectGrant | undefined,
): AsyncGenerator<ObjectPage> {
  let misses = 0;
  const isComing = (error: unknown, failures: number): boolean | undefined =>
    hasStatus(error, 404)
      ? ++misses < NOT_FOUND_ATTEMPTS
      : hasStatus(error, 403) && failures < FORBIDDEN_ATTEMPTS && expectGrant?.(crd.spec.group);
  const begin = async (): Promise<[ObjectPage, AsyncGenerator<ObjectPage>?]> => {
    const pages = listPages(client, collectionPath(crd, version), options);
    try {
      return [(await pages.next()).value as ObjectPage, pages];
    } catch (error) {
      if (hasStatus(error, 404) && wasNeverServed(crd)) return [{ items: [], remaining: 0 }];
      throw error;
    }
  };
  const [first, others] = await retry(
    begin,
    (error, failures) => (isComing(error, failures) ? RETRY_STEP_MS * failures : undefined),
    options.signal,
  );
  try {
    yield first;
    if (others) yield* others;
  } finally {
    await others?.return(undefined);
  }
}

/** A CRD whose names clash with another's is never established, so no object of it was ever made. */
function wasNeverServed({ status }: Crd): boolean {
  return (
    Array.isArray(status?.conditions) &&
    status.conditions.some(({ type, status }) => type === 'Established' && status === 'False')
  );
}

/** The API server's own message can quote an object, as a conversion webhook's does, so it is only classified. */
function explain(error: unknown): CouldNotLook {
  if (hasStatus(error, 401, 403)) return new CouldNotLook('forbidden', 'no permission to list them');
  if (!(error instanceof KubeError)) return new CouldNotLook('internal', internalFailure(error).reason);
  if (error.status === 0) {
    const cause = error.details.reason === BROKEN_LIST ? error.message : 'no answer from the API server';
    return new CouldNotLook('list-failed', `the list failed: ${cause}`);
  }
  if (error.message.includes('conversion webhook')) {
    return new CouldNotLook('list-failed', 'the list failed: the conversion webhook does not work');
  }
  if (error.message.includes('invalid group/version')) {
    return new CouldNotLook(
      'list-failed',
      'the list failed: some are stored in a version that the CRD no longer has',
    );
  }
  if ([429, 504].includes(error.status)) return new CouldNotLook('timeout', 'the API server is too busy');
  return new CouldNotLook('list-failed', `the list failed with status ${error.status}`);
}
