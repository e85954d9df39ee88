import { once } from 'node:events';
import type { KubeClient } from '../../kube/client.ts';
import { METADATA_LIST, METADATA_ONLY } from '../../kube/list.ts';
import { corePath, CRDS_PATH } from '../../kube/paths.ts';
import { StateDocument } from '../../cluster/state.ts';
import { readOwners } from '../../cluster/live-crds.ts';
import { type Releases, RELEASES_FORMAT } from './revisions.ts';

/** Bounds how long a watch that has silently stalled is believed. */
const CENSUS_LIFE_MS = 60_000;

/** The gate's stored state. Its failures are reported and never thrown. */
export class ReleaseMemory {
  private readonly document: StateDocument<Releases>;
  /** Every release that the state or a CRD names. It is dropped at the first change to either. */
  private census: { releases?: Set<string>; end: AbortController } | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly onError: (error: unknown) => void,
  ) {
    this.document = new StateDocument(client, namespace, RELEASES_FORMAT);
  }

  /** With no request, whether a release is sure to have had no CRDs. False also means "read and see". */
  isStranger(...ids: string[]): boolean {
    const releases = this.census?.releases;
    return releases !== undefined && !ids.some((id) => releases.has(id));
  }

  /** State that cannot be read counts as none, which sends the gate to the owner annotations. */
  async read(signal: AbortSignal): Promise<Releases> {
    try {
      return await this.document.read(signal);
    } catch (error) {
      this.onError(error);
      return [];
    }
  }

  /** Resolves once every replica can read the change, or at the deadline, after which the write goes on. */
  async update(change: (releases: Releases) => Releases, deadline?: AbortSignal): Promise<void> {
    this.dropCensus();
    const written = this.document.update(change, this.onError).catch(this.onError);
    if (!deadline?.aborted) await Promise.race([written, ...(deadline ? [once(deadline, 'abort')] : [])]);
  }

  /** For a release with no CRDs. One that has some is about to change the state, which would end the census. */
  startCensus(): void {
    if (!this.census) void this.keepCensus();
  }

  dropCensus(): void {
    this.census?.end.abort();
    this.census = undefined;
  }

  private async keepCensus(): Promise<void> {
    const census: NonNullable<typeof this.census> = { end: new AbortController() };
    this.census = census;
    const { signal } = census.end;
    const timer = setTimeout(() => census.end.abort(), CENSUS_LIFE_MS).unref();
    const configMaps = corePath(this.namespace, 'configmaps');
    const fieldSelector = `metadata.name=${RELEASES_FORMAT.name}`;
    const firstChange = (path: string, query: Record<string, string>): Promise<unknown> =>
      this.client.watch(path, { query, accept: METADATA_ONLY, signal }).next();
    try {
      const { metadata } = await this.client.request<{ metadata: { resourceVersion: string } }>(configMaps, {
        query: { fieldSelector },
        accept: METADATA_LIST,
        signal,
      });
      const [state, owners] = await Promise.all([
        this.document.read(signal),
        readOwners(this.client, signal),
      ]);
      census.releases = new Set([...state.map(({ release }) => release), ...owners.crdsOf.keys()]);
      await Promise.race([
        firstChange(configMaps, { fieldSelector, resourceVersion: metadata.resourceVersion }),
        firstChange(CRDS_PATH, { resourceVersion: owners.resourceVersion }),
        once(signal, 'abort'),
      ]);
    } catch {
      // With no census each review reads for itself, and reports what fails.
    } finally {
      clearTimeout(timer);
      if (this.census === census) this.dropCensus();
    }
  }
}
