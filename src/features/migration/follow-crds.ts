import type { Cluster } from '../../cluster/cluster.ts';
import {
  isLater,
  recordOf,
  recordOfUnedited,
  type StorageRecord,
  switchedBy,
} from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { crdPath } from '../../kube/paths.ts';
import { backoff, retry } from '../../util/retry.ts';
import { isSameState } from './revisions.ts';

export interface CrdFollower {
  /** A CRD as it was last seen. */
  lastSeen: (uid: string) => StorageRecord | undefined;
  /** States that follow each other closely may be shown as the last of them. */
  changed: (uid: string, record: StorageRecord, switchedBy?: number) => void;
  /** Also for a CRD that changed during a break in the watch: what was seen of it may be of a future that etcd has lost. */
  forget: (uid: string) => void;
  interrupted: () => void;
  /** Every change up to this resourceVersion has been shown. */
  reached: (resourceVersion: string) => void;
  failed: (error: unknown) => void;
}

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;

/** Shows how every CRD stores its objects, and then every change, with at most one CRD in memory. */
export function followCrds({ client, crds, stopping: signal }: Cluster, follower: CrdFollower): void {
  /** The names, by uid, of the CRDs that have changed since they were read. */
  const unread = new Map<string, { name: string }>();
  let position = '';
  let isReading = false;
  let isInterrupted = false;

  async function readAll(): Promise<void> {
    for (const [uid, entry] of unread) {
      const crd = await client.find<Crd>(crdPath(entry.name), { signal });
      const newest = unread.get(uid);
      if (newest && crd?.metadata.uid === uid) follower.changed(uid, recordOf(crd), switchedBy(crd.metadata));
      unread.delete(uid);
      // It changed again meanwhile, so it goes to the back of the queue.
      if (newest && newest !== entry) unread.set(uid, newest);
    }
    isReading = false;
    if (!isInterrupted) follower.reached(position);
  }

  function delayAfter(error: unknown, failures: number): number {
    if (failures === 2) follower.failed(error);
    return backoff(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
  }

  crds.subscribe({
    changed(metadata) {
      const { name, uid = '', resourceVersion } = metadata;
      const seen = follower.lastSeen(uid);
      if (seen && isSameState(seen, metadata)) return;
      if (isInterrupted) follower.forget(uid);
      else if (isLater(seen?.resourceVersion, resourceVersion)) return;
      // Most CRDs are never edited, and then their schemas need not be read.
      const record = recordOfUnedited(metadata);
      if (record) follower.changed(uid, record);
      else unread.set(uid, { name });
    },
    deleted({ uid }) {
      unread.delete(uid);
      follower.forget(uid);
    },
    interrupted() {
      isInterrupted = true;
      follower.interrupted();
    },
    reached(resourceVersion) {
      position = resourceVersion;
      isInterrupted = false;
      if (isReading) return;
      isReading = true;
      // Only the guard's stop ends the retries.
      retry(readAll, delayAfter, signal).catch(() => {});
    },
    failed: follower.failed,
  });
}
