import type { Cluster } from '../../cluster/cluster.ts';
import { StateDocument } from '../../cluster/state.ts';
import { owningRelease } from '../../crd/ownership.ts';
import { METADATA_LIST, METADATA_ONLY } from '../../kube/list.ts';
import { corePath } from '../../kube/paths.ts';
import { unlessAborted } from '../../util/abort.ts';
import { type Releases, RELEASES_FORMAT } from './revisions.ts';

/** Bounds how long a watch that has silently stalled is believed. */
const CACHE_LIFE_MS = 60_000;
/** Later reads queue behind one, so it must end. */
const READ_LIMIT_MS = 5000;

type StateEdit = (releases: Releases) => Releases;

/** Callers share the next run of `work`, which starts after their call and after the run before it. */
function shared<T>(work: () => Promise<T>): () => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  const start = (): Promise<T> => {
    next = undefined;
    return work();
  };
  return () => (last = next ??= last.then(start, start));
}

/** The gate's stored state. Its failures are reported and never thrown. */
export class ReleaseMemory {
  private readonly document: StateDocument<Releases>;
  /** The release that each CRD's annotations name, by the CRD's uid. */
  private readonly owners = new Map<string, string>();
  /** The releases that the state names. It is dropped at the first change to the state. */
  private cache: { releases?: Set<string>; end: AbortController } | undefined;
  private readonly unwritten: StateEdit[] = [];
  private readonly readLatest = shared(() => this.document.read(AbortSignal.timeout(READ_LIMIT_MS)));
  private readonly write = shared(() => {
    const changes = this.unwritten.splice(0);
    const applyAll: StateEdit = (releases) => changes.reduce((state, change) => change(state), releases);
    return this.document.update(applyAll, this.onError).catch(this.onError);
  });

  constructor(
    private readonly cluster: Cluster,
    private readonly onError: (error: unknown) => void,
  ) {
    this.document = new StateDocument(cluster.client, cluster.namespace, RELEASES_FORMAT);
    cluster.stopping.addEventListener('abort', () => this.dropCache());
    cluster.crds.subscribe({
      changed: (metadata) => {
        const { uid = '' } = metadata;
        const owner = owningRelease({ metadata });
        if (owner) this.owners.set(uid, owner);
        else this.owners.delete(uid);
      },
      deleted: ({ uid }) => this.owners.delete(uid),
    });
  }

  /** Answers with no request, which keeps the many releases without CRDs fast. False also means "read and see". */
  isKnownToHaveNoCrds(...ids: string[]): boolean {
    const recorded = this.cache?.releases;
    return recorded !== undefined && !ids.some((id) => recorded.has(id)) && this.isNamedByNoCrd(...ids);
  }

  isNamedByNoCrd(...ids: string[]): boolean {
    for (const owner of this.owners.values()) if (ids.includes(owner)) return false;
    return this.cluster.crds.isCurrent();
  }

  /** Has every write that ended before the call. `undefined` when the state cannot be read. */
  async read(signal: AbortSignal): Promise<Releases | undefined> {
    try {
      return await unlessAborted(this.readLatest(), signal);
    } catch (error) {
      this.onError(error);
      return undefined;
    }
  }

  /** Resolves once every replica can read the change, or at the deadline, after which the write goes on. */
  async update(change: StateEdit, deadline: AbortSignal): Promise<void> {
    this.dropCache();
    this.unwritten.push(change);
    await unlessAborted(this.write(), deadline).catch(() => {});
  }

  /** For a release with no CRDs. One that has some is about to change the state, which would drop the cache. */
  cacheNames(): void {
    if (!this.cache && !this.cluster.stopping.aborted) void this.keepCache();
  }

  private dropCache(): void {
    this.cache?.end.abort();
    this.cache = undefined;
  }

  private async keepCache(): Promise<void> {
    const { client, namespace } = this.cluster;
    const cache: NonNullable<typeof this.cache> = { end: new AbortController() };
    this.cache = cache;
    const { signal } = cache.end;
    const timer = setTimeout(() => cache.end.abort(), CACHE_LIFE_MS).unref();
    const configMaps = corePath(namespace, 'configmaps');
    const fieldSelector = `metadata.name=${RELEASES_FORMAT.name}`;
    try {
      const { metadata } = await client.request<{ metadata: { resourceVersion: string } }>(configMaps, {
        query: { fieldSelector },
        accept: METADATA_LIST,
        signal,
      });
      cache.releases = new Set((await this.document.read(signal)).map(({ release }) => release));
      const query = { fieldSelector, resourceVersion: metadata.resourceVersion };
      await unlessAborted(client.watch(configMaps, { query, accept: METADATA_ONLY, signal }).next(), signal);
    } catch {
      // With no cache each review reads for itself, and reports what fails.
    } finally {
      clearTimeout(timer);
      if (this.cache === cache) this.dropCache();
    }
  }
}
