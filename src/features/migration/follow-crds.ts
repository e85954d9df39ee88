import type { Cluster } from '../../cluster/cluster.ts';
import { isLater, recordOf, recordOfUnedited, type StorageRecord } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { crdPath } from '../../kube/paths.ts';
import { backoff, retry } from '../../util/retry.ts';

export interface CrdFollower {
  /** The resourceVersion at which a CRD was last seen. */
  seenAt: (uid: string) => string | undefined;
  /** States that follow each other closely may be shown as the last of them. */
  changed: (uid: string, record: StorageRecord) => void;
  deleted: (uid: string) => void;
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

  async function readAll(): Promise<void> {
    for (const [uid, entry] of unread) {
      const crd = await client.find<Crd>(crdPath(entry.name), { signal });
      const newest = unread.get(uid);
      if (newest && crd?.metadata.uid === uid) follower.changed(uid, recordOf(crd));
      unread.delete(uid);
      // It changed again meanwhile, so it goes to the back of the queue.
      if (newest && newest !== entry) unread.set(uid, newest);
    }
    isReading = false;
    follower.reached(position);
  }

  function delayAfter(error: unknown, failures: number): number {
    if (failures === 2) follower.failed(error);
    return backoff(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
  }

  crds.subscribe({
    changed(metadata) {
      const { name, uid = '', resourceVersion } = metadata;
      const seenAt = follower.seenAt(uid);
      if (seenAt === resourceVersion || isLater(seenAt, resourceVersion)) return;
      // Most CRDs are never edited, and then their schemas need not be read.
      const record = recordOfUnedited(metadata);
      if (record) follower.changed(uid, record);
      else unread.set(uid, { name });
    },
    deleted({ uid }) {
      unread.delete(uid);
      follower.deleted(uid);
    },
    reached(resourceVersion) {
      position = resourceVersion;
      if (isReading) return;
      isReading = true;
      // Only the guard's stop ends the retries.
      retry(readAll, delayAfter, signal).catch(() => {});
    },
    failed: follower.failed,
  });
}
