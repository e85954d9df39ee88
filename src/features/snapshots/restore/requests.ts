// Requests that restoring a CRD and restoring an object have in common.
import type { ObjectMeta, OwnerReference } from '../../../crd/types.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { KubeError } from '../../../kube/errors.ts';
import { sameJson } from '../../../util/json.ts';
import { backoff, retry, waitUntil } from '../../../util/retry.ts';
import { type Entry, RESTORER } from './field-managers.ts';
import { ownersIn } from './saved-object.ts';

/** One CRD or object cannot be restored, while the others may be. The message is for the report. */
export class CannotRestore extends Error {}

const DELETION_WAIT_MS = 20_000;
const POLL_MS = 200;
const MAX_ATTEMPTS = 18;

/** What `find` gives once no deletion is under way. Whatever is created in something that is going goes with it. */
export async function untilDeleted<T extends { metadata: ObjectMeta }>(
  find: () => Promise<T | undefined>,
  what: string,
): Promise<T | undefined> {
  let found: T | undefined;
  const isSettled = async (): Promise<boolean> => !(found = await find())?.metadata.deletionTimestamp;
  if (await waitUntil(isSettled, { everyMs: POLL_MS, forMs: DELETION_WAIT_MS })) return found;
  throw new CannotRestore(`${what} is still being deleted; run restore again once it is gone`);
}

/** Repeats work for about ten seconds, while it fails for a reason that passes. */
export function repeating<T>(work: () => Promise<T>, isPassing: (error: KubeError) => boolean): Promise<T> {
  return retry(work, (error, failures) =>
    error instanceof KubeError && isPassing(error) && failures < MAX_ATTEMPTS
      ? backoff(failures, 5, 1000)
      : undefined,
  );
}

/** Gives the object as it is afterwards. Nothing is sent if it has these owners already. */
export async function setOwners<T extends { metadata: ObjectMeta }>(
  client: KubeClient,
  path: string,
  live: T,
  ownerReferences: OwnerReference[],
): Promise<T> {
  return sameJson(ownersIn(live.metadata), ownerReferences)
    ? live
    : patch(client, path, live, { ownerReferences });
}

/** Points an object that outlived some of its owners at their copies. `relinked` is by the old uids. */
export async function relink<T extends { metadata: ObjectMeta }>(
  client: KubeClient,
  path: string,
  live: T,
  relinked: ReadonlyMap<string, OwnerReference>,
): Promise<T> {
  const others = ownersIn(live.metadata).filter(({ uid }) => !relinked.has(uid));
  return setOwners(client, path, live, joinOwners([...relinked.values()], others));
}

export async function setManagers<T extends { metadata: ObjectMeta }>(
  client: KubeClient,
  path: string,
  live: T,
  entries: Entry[],
): Promise<T> {
  if (sameJson(live.metadata.managedFields ?? [], entries)) return live;
  // An empty list would leave the entries as they are.
  return patch(client, path, live, { managedFields: entries.length > 0 ? entries : [{}] });
}

function patch<T extends { metadata: ObjectMeta }>(
  client: KubeClient,
  path: string,
  live: T,
  fields: object,
): Promise<T> {
  const body = { metadata: { ...fields, resourceVersion: live.metadata.resourceVersion } };
  return client.request(path, { method: 'PATCH', query: { fieldManager: RESTORER }, body, exact: true });
}

/** Saved references first, in their order, then those that were added since. */
export function joinOwners(saved: OwnerReference[], live: OwnerReference[]): OwnerReference[] {
  const added = live.filter(({ uid }) => !saved.some((reference) => reference.uid === uid));
  // An object can have only one controller, and a later one stands.
  const isAdopted = added.some(({ controller }) => controller);
  return [...saved.filter(({ controller }) => !(controller && isAdopted)), ...added];
}
