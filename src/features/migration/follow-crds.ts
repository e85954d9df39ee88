import { isLater, recordOf, recordOfUnedited, type StorageRecord } from '../../crd/storage-record.ts';
import type { Crd, ObjectMeta } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import { follow } from '../../kube/follow.ts';
import { listPages } from '../../kube/list.ts';
import { crdPath, CRDS_PATH } from '../../kube/paths.ts';

export interface CrdFollower {
  /** The resourceVersion at which a CRD was last seen. */
  seenAt: (uid: string) => string | undefined;
  /** States that follow each other closely may be shown as the last of them. */
  changed: (uid: string, record: StorageRecord) => void;
  deleted: (uid: string) => void;
  /** These are all the CRDs there are. */
  listed: (uids: Set<string>) => void;
  /** Every change up to this resourceVersion has been shown. */
  reached: (resourceVersion: string) => void;
  failed: (error: unknown) => void;
}

/** An annotation may hold 256 KiB, so even metadata comes in small pages. */
const PAGE_SIZE = 25;

/** Shows every CRD and then every change, with at most one CRD in memory, until the signal ends it. */
export function followCrds(client: KubeClient, follower: CrdFollower, signal: AbortSignal): Promise<void> {
  /** Most CRDs are never edited, and then their schemas need not be read. */
  async function show(metadata: ObjectMeta): Promise<void> {
    const { name, uid = '', resourceVersion } = metadata;
    if (follower.seenAt(uid) === resourceVersion) return;
    const record = recordOfUnedited(metadata);
    if (record) return follower.changed(uid, record);
    const crd = await client.find<Crd>(crdPath(name), { signal });
    if (crd) follower.changed(crd.metadata.uid ?? '', recordOf(crd));
  }

  return follow(client, {
    collection: CRDS_PATH,
    async list() {
      const uids = new Set<string>();
      let position = '';
      const options = { metadataOnly: true, maxPageSize: PAGE_SIZE, signal };
      for await (const { items, resourceVersion } of listPages(client, CRDS_PATH, options)) {
        position ||= resourceVersion;
        for (const { metadata } of items) {
          uids.add(metadata.uid ?? '');
          await show(metadata);
        }
      }
      follower.listed(uids);
      follower.reached(position);
      return position;
    },
    async onEvent({ type, object: { metadata } }) {
      const { uid = '', resourceVersion = '' } = metadata;
      if (type === 'DELETED') follower.deleted(uid);
      else if (type !== 'BOOKMARK' && !isLater(follower.seenAt(uid), resourceVersion)) await show(metadata);
      follower.reached(resourceVersion);
    },
    onProblem: follower.failed,
    signal,
  });
}
