import { json } from 'node:stream/consumers';
import { isLater, type StorageRecord } from '../../crd/storage-record.ts';
import type { KubeObject } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { METADATA_LIST } from '../../kube/list.ts';
import { CRDS_PATH } from '../../kube/paths.ts';

export interface EtcdRevision {
  resourceVersion: string;
  /** The API server's clock less this one's, in milliseconds. */
  clockOffset: number;
}

/** Where etcd's history stands, and what was in it. All resources share one sequence of resourceVersions. */
export class Revisions {
  private running: Promise<unknown> = Promise.resolve();
  private next: Promise<EtcdRevision> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly stopping: AbortSignal,
  ) {}

  /** Never from before this call. Callers that come together, as thousands do at a start, share one request. */
  current(): Promise<EtcdRevision> {
    if (this.next) return this.next;
    this.next = this.running.then(() => {
      this.next = undefined;
      return this.read();
    });
    this.running = this.next.catch(() => {});
    return this.next;
  }

  /**
   * Whether the CRD ever was as the record says. After a restore of etcd, the same uid, generation and
   * resourceVersions come round again with other contents. What etcd has compacted is taken on trust.
   */
  async confirms(uid: string, record: StorageRecord, signal: AbortSignal): Promise<boolean> {
    // The API server would wait seconds for a resourceVersion from the future.
    if (isLater(record.resourceVersion, (await this.current()).resourceVersion)) return false;
    const query = {
      fieldSelector: `metadata.name=${record.name}`,
      resourceVersion: record.resourceVersion,
      resourceVersionMatch: 'Exact',
    };
    try {
      const options = { query, accept: METADATA_LIST, signal };
      const { items } = await this.client.request<{ items: KubeObject[] | null }>(CRDS_PATH, options);
      return (items ?? []).some(({ metadata }) => metadata.uid === uid && isSameState(record, metadata));
    } catch (error) {
      if (hasStatus(error, 410)) return true;
      throw error;
    }
  }

  private async read(): Promise<EtcdRevision> {
    const askedAt = Date.now();
    // A list with no resourceVersion is answered at etcd's current revision.
    const options = { query: { limit: 1 }, accept: METADATA_LIST, signal: this.stopping };
    const response = await this.client.open(CRDS_PATH, options);
    const { metadata } = (await json(response)) as { metadata: { resourceVersion: string } };
    // The header is rounded down to a second. A clock that agrees with it is more exact; otherwise err late.
    const date = Date.parse(response.headers.date ?? '');
    const isApart = Date.now() < date || askedAt >= date + 1000;
    return { resourceVersion: metadata.resourceVersion, clockOffset: isApart ? date + 1000 - askedAt : 0 };
  }
}

type State = { resourceVersion?: string; generation?: number };

export function isSameState(one: State, other: State): boolean {
  return one.resourceVersion === other.resourceVersion && one.generation === other.generation;
}
