import { setTimeout as sleep } from 'node:timers/promises';
import { recordOf, recordOfUnedited, type StorageRecord } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import type { KubeClient } from '../client.ts';
import { hasStatus } from '../errors.ts';
import { listPages } from '../list.ts';
import { crdPath, CRDS_PATH } from '../paths.ts';

export interface CrdFollower {
  /** The resourceVersion at which a CRD was last seen. */
  seenAt: (uid: string) => string | undefined;
  /** A CRD may be shown again in a state older than one already shown. */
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
const WATCH_SECONDS = 600;
/** Short, since a switch of the storage version goes unseen meanwhile. */
const RETRY_MS = 1000;
const FORBIDDEN_RETRY_MS = 5000;

/** Shows every CRD and then every change, with one CRD in memory at a time, until the signal ends it. */
export async function followCrds(
  client: KubeClient,
  follower: CrdFollower,
  signal: AbortSignal,
): Promise<void> {
  let position: string | undefined;
  let failures = 0;
  while (!signal.aborted) {
    let pause = RETRY_MS;
    try {
      position ??= await catchUp(client, follower, signal);
      const query = { resourceVersion: position, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
      for await (const { type, object } of client.watch<Crd>(CRDS_PATH, { query, signal })) {
        if (type === 'DELETED') follower.deleted(object.metadata.uid ?? '');
        else if (type !== 'BOOKMARK') follower.changed(object.metadata.uid ?? '', recordOf(object));
        position = object.metadata.resourceVersion ?? '';
        follower.reached(position);
        failures = 0;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (hasStatus(error, 410)) position = undefined;
      // One broken connection is routine, and a long outage needs no line a second.
      else if (++failures % 60 === 2) follower.failed(error);
      if (hasStatus(error, 401, 403)) pause = FORBIDDEN_RETRY_MS;
    }
    await sleep(pause, undefined, { signal }).catch(() => {});
  }
}

/** Reads the CRDs that changed since they were last seen, and gives the resourceVersion to watch from. */
async function catchUp(client: KubeClient, follower: CrdFollower, signal: AbortSignal): Promise<string> {
  const uids = new Set<string>();
  const changed: string[] = [];
  let position: string | undefined;
  for await (const page of listPages(client, CRDS_PATH, {
    metadataOnly: true,
    maxPageSize: PAGE_SIZE,
    signal,
  })) {
    position ??= page.resourceVersion;
    for (const { metadata } of page.items) {
      const { name, uid = '', resourceVersion } = metadata;
      uids.add(uid);
      if (follower.seenAt(uid) === resourceVersion) continue;
      const record = recordOfUnedited(metadata);
      if (record) follower.changed(uid, record);
      else changed.push(name);
    }
  }
  for (const name of changed) {
    const crd = await client.find<Crd>(crdPath(name), { signal });
    if (crd) follower.changed(crd.metadata.uid ?? '', recordOf(crd));
  }
  follower.listed(uids);
  follower.reached(position ?? '');
  return position ?? '';
}
