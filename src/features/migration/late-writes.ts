// A write that began before a switch is stored in the old version, even when a webhook holds it until after the
// watermark. Such a write carries a stamp from before the switch, and changes more than the encoding.
import { createHash } from 'node:crypto';
import { lastStamp } from '../../crd/managed-fields.ts';
import { isLater, LONGEST_WRITE_MS, MAX_LATE_WRITES } from '../../crd/storage-record.ts';
import type { Crd, KubeObject, ObjectMeta } from '../../crd/types.ts';
import { listableVersion } from '../../crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { type ListOptions, listPages } from '../../kube/list.ts';
import { collectionPath } from '../../kube/paths.ts';
import { concurrently } from '../../util/concurrently.ts';
import { canonicalJson } from '../../util/json.ts';

export interface Window {
  /** Only writes above this resourceVersion are looked at. */
  watermark: string;
  /** The API server's time by which the switch was stored. */
  seenAt: number;
}

/** The API server swaps its storage within this time. */
const UPDATE_LAG_MS = 500;
/** It holds a create on a new CRD for 2 s, with the old storage in hand, before it stamps it. */
export const CREATE_LAG_MS = 2050;
/** Objects whose previous state is fetched one by one. Any more stay suspect. */
const MAX_SINGLE_READS = 100;

interface Suspect {
  metadata: Pick<ObjectMeta, 'name' | 'namespace' | 'resourceVersion'>;
  content: string;
}

/** The resourceVersions of the objects whose last write may be such a one: the highest few, in rising order. */
export async function findLateWrites(
  client: KubeClient,
  crd: Crd,
  window: Window,
  signal: AbortSignal,
): Promise<string[]> {
  const version = listableVersion(crd)?.name;
  if (version === undefined) throw new Error('no version is served');
  async function* list(options: ListOptions): AsyncGenerator<KubeObject> {
    for await (const { items } of listPages(client, collectionPath(crd, version ?? ''), {
      ...options,
      signal,
    }))
      yield* items;
  }

  // Most often there is none, which the metadata alone shows.
  let hasSuspects = false;
  for await (const { metadata } of list({ metadataOnly: true })) {
    if ((hasSuspects = mayHaveBegunBefore(metadata, window))) break;
  }
  if (!hasSuspects) return [];

  const suspects = new Map<string | undefined, Suspect>();
  for await (const object of list({})) {
    const { uid, name, namespace, resourceVersion } = object.metadata;
    if (mayHaveBegunBefore(object.metadata, window))
      suspects.set(uid, { metadata: { name, namespace, resourceVersion }, content: contentOf(object) });
  }
  const clearIfSame = (earlier: KubeObject): void => {
    const suspect = suspects.get(earlier.metadata.uid);
    if (suspect?.content === (suspect && contentOf(earlier))) suspects.delete(earlier.metadata.uid);
  };
  await unlessCompacted(async () => {
    for await (const earlier of list({ resourceVersion: window.watermark })) clearIfSame(earlier);
  });
  // An object that landed late may have been rewritten since.
  await concurrently([...suspects.values()].slice(0, MAX_SINGLE_READS), 8, ({ metadata }) =>
    unlessCompacted(async () => {
      const query = {
        fieldSelector: `metadata.name=${metadata.name}`,
        resourceVersion: String(BigInt(metadata.resourceVersion ?? 1) - 1n),
        resourceVersionMatch: 'Exact',
      };
      const path = collectionPath(crd, version, metadata.namespace);
      const { items } = await client.request<{ items: KubeObject[] | null }>(path, { query, signal });
      items?.forEach(clearIfSame);
    }),
  );
  return [...suspects.values()]
    .map(({ metadata }) => metadata.resourceVersion ?? '')
    .sort((one, other) => (isLater(one, other) ? 1 : -1))
    .slice(-MAX_LATE_WRITES);
}

function mayHaveBegunBefore(metadata: ObjectMeta, { watermark, seenAt }: Window): boolean {
  if (!isLater(metadata.resourceVersion, watermark)) return false;
  const created = Date.parse(metadata.creationTimestamp ?? '');
  const stamp = lastStamp(metadata.managedFields);
  // With no stamp, only its creation tells when a write began.
  if (stamp === undefined) return !(created >= seenAt + CREATE_LAG_MS);
  const lag = created >= stamp ? CREATE_LAG_MS : UPDATE_LAG_MS;
  // An older stamp is of an earlier write: this one set no field, as a rewrite does not.
  return stamp < seenAt + lag && stamp > seenAt - 2 * LONGEST_WRITE_MS;
}

/** Migrators may rename the versions in managedFields as they rewrite. */
function contentOf({ metadata, ...rest }: KubeObject): string {
  const content = { ...rest, metadata: { ...metadata, resourceVersion: '', managedFields: [] } };
  return createHash('sha256').update(canonicalJson(content)).digest('base64');
}

/** etcd keeps earlier states for a few minutes. Without them, nothing is cleared. */
async function unlessCompacted(read: () => Promise<void>): Promise<void> {
  await read().catch((error: unknown) => {
    if (!hasStatus(error, 410)) throw error;
  });
}
