import { setTimeout as sleep } from 'node:timers/promises';
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, KubeError } from '../kube/errors.ts';
import { type ListOptions, listPages } from '../kube/list.ts';
import { collectionPath } from '../kube/paths.ts';
import { CouldNotLook, type ObjectPage, type ObjectQuery, type ObjectSource } from '../review/objects.ts';
import { Limiter } from '../util/limiter.ts';
import { retry } from '../util/retry.ts';
import type { ExpectGrant } from './reader-role.ts';
import { SchemaLag } from './schema-lag.ts';

/** Most CRDs fit in one small page. They have their own queue, so that they never wait behind a long scan. */
const MAX_FIRST_PAGES = 16;
/** Parsing is the bottleneck and has one thread, so more scans at once would only all finish later. */
const MAX_LONG_SCANS = 2;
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
  /** Told how many objects each page has, for a display of progress. */
  onPage?: (crd: Crd, size: number) => void;
}

/** The cluster's objects, with a cap on how many lists run at once. */
export class LiveObjects implements ObjectSource {
  private readonly firstPages = new Limiter(MAX_FIRST_PAGES);
  private readonly longScans = new Limiter(MAX_LONG_SCANS);

  private readonly lag: SchemaLag;
  private version: { minor: Promise<number | undefined>; askedAt: number } | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly options: LiveObjectsOptions = {},
  ) {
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

  async *pages(crd: Crd, query: ObjectQuery): AsyncGenerator<ObjectPage> {
    const { signal } = query;
    const servedAt = this.lag.servedAt(crd);
    if (Date.now() < servedAt && !query.metadataOnly && (await this.mayHaveObjects(crd, query)))
      await sleep(Math.max(0, servedAt - Date.now()), undefined, { signal });
    yield* this.list(crd, query);
  }

  /** With no objects, it does not matter which schema is served. */
  private async mayHaveObjects(crd: Crd, { version, signal }: ObjectQuery): Promise<boolean> {
    const options = { metadataOnly: true, firstPageSize: 1, signal };
    try {
      for await (const { items } of listOnceServed(this.client, crd, version, options, undefined))
        if (items.length > 0) return true;
      return false;
    } catch (error) {
      return !hasStatus(error, 401, 403) || Boolean(this.options.expectGrant);
    }
  }

  private async *list(
    crd: Crd,
    { version, metadataOnly, firstFewMayDo, signal }: ObjectQuery,
  ): AsyncGenerator<ObjectPage> {
    const options = { metadataOnly, signal, firstPageSize: firstFewMayDo ? SMALL_PAGE_SIZE : undefined };
    let release: (() => void) | undefined = await this.firstPages.acquire(signal);
    let isFirst = true;
    try {
      for await (const page of listOnceServed(this.client, crd, version, options, this.options.expectGrant)) {
        this.options.onPage?.(crd, page.items.length);
        yield page;
        if (!isFirst || page.remaining === 0) continue;
        isFirst = false;
        release?.();
        release = undefined;
        release = await this.longScans.acquire(signal);
      }
    } catch (error) {
      throw explain(error);
    } finally {
      release?.();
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
  const begin = async (): Promise<[ObjectPage, AsyncIterable<ObjectPage> | []]> => {
    const pages = listPages(client, collectionPath(crd, version), options);
    try {
      return [(await pages.next()).value as ObjectPage, pages];
    } catch (error) {
      if (hasStatus(error, 404) && wasNeverServed(crd)) return [{ items: [], remaining: 0 }, []];
      throw error;
    }
  };
  const [first, others] = await retry(
    begin,
    (error, failures) => (isComing(error, failures) ? RETRY_STEP_MS * failures : undefined),
    options.signal,
  );
  yield first;
  yield* others;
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
  if (!(error instanceof KubeError) || error.status === 0) {
    return new CouldNotLook('list-failed', 'the list failed: no answer from the API server');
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
  return new CouldNotLook('list-failed', `the list failed with status ${error.status}`);
}
