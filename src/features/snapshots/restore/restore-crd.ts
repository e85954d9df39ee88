// Brings back a CRD, or what it lacks, and waits until the API server goes by it.
import { setTimeout as sleep } from 'node:timers/promises';
import { SchemaLag } from '../../../cluster/schema-lag.ts';
import type { Crd } from '../../../crd/types.ts';
import { findVersion, listableVersion } from '../../../crd/versions.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { retryOnConflict } from '../../../kube/conflicts.ts';
import { hasStatus, KubeError } from '../../../kube/errors.ts';
import { listPages } from '../../../kube/list.ts';
import { collectionPath, crdPath, CRDS_PATH } from '../../../kube/paths.ts';
import { waitUntilEstablished } from '../../../plan/install.ts';
import { handBack, isUnfinished, RESTORER } from './field-managers.ts';
import { HIDDEN_PLACES, hiddenPlaces, withHiddenPlaces } from './hidden-places.ts';
import type { Owners } from './owners.ts';
import { repairCrd } from './repair-crd.ts';
import { formerManagers, newCrd, ownersIn } from './saved-object.ts';
import type { Survey } from './survey.ts';
import type { CrdResult } from './types.ts';
import {
  CannotRestore,
  joinOwners,
  relink,
  repeating,
  setManagers,
  setOwners,
  untilDeleted,
} from './requests.ts';

export interface RestoredCrd {
  result: CrdResult;
  /** As it was in the cluster before. */
  found?: Crd;
  /** As objects will meet it. Missing if it could not be created. */
  target?: Crd;
}

const ESTABLISH_MS = 60_000;

/** `surveys` are this CRD's snapshots, the newest first. With `keepsSchema`, it is only looked at. */
export async function restoreCrd(
  client: KubeClient,
  surveys: [Survey, ...Survey[]],
  { dryRun, keepsSchema }: { dryRun: boolean; keepsSchema: boolean },
): Promise<RestoredCrd> {
  const newest = surveys[0].snapshot.crd;
  const { name } = newest.metadata;
  const restored: RestoredCrd = { result: { name, outcome: 'unchanged', changes: [], notes: [] } };
  const { result } = restored;
  const query = { fieldManager: RESTORER, dryRun: dryRun ? 'All' : undefined };
  const lag = new SchemaLag();

  async function write(): Promise<void> {
    const found = await untilDeleted(() => client.find<Crd>(crdPath(name), { exact: true }), 'the CRD');
    if (found && (found.spec.names.kind !== newest.spec.names.kind || found.spec.scope !== newest.spec.scope))
      throw new CannotRestore('the CRD of this name now has another kind or scope');
    Object.assign(restored, { found, target: found });
    if (found) lag.servedAt(found);
    if (keepsSchema) return;

    let crd = found ?? newCrd(newest);
    const changes: string[] = [];
    for (const { snapshot, versions } of surveys) {
      const repair = repairCrd(snapshot.crd, crd, versions);
      crd = repair.crd;
      changes.push(...repair.changes);
    }
    if (found && changes.length === 0) return;
    const stranded = found && (await hasStrandedObjects(client, found, crd));
    const body = found ? withHiddenPlaces(crd, found, surveys) : crd;
    const [method, path] = found ? (['PUT', crdPath(name)] as const) : (['POST', CRDS_PATH] as const);
    const written = await client.request<Crd>(path, { method, query, body, exact: true });
    Object.assign(result, { outcome: found ? 'repaired' : 'created', changes });
    restored.target = written;
    if (dryRun) return;
    if (found) await handBackCrd(client, name, found);
    if (stranded) await listAsStored(client, name, addedVersions(found, crd), result);
    await waitUntilServed(client, written);
  }

  try {
    await retryOnConflict(write);
    const trimmed = surveys.flatMap(({ snapshot: { crd, after } }) =>
      after?.status?.storedVersions?.length && crd.metadata.uid === restored.found?.metadata.uid
        ? (crd.status?.storedVersions ?? []).filter(
            (version) => !after.status?.storedVersions?.includes(version),
          )
        : [],
    );
    if (trimmed.length > 0 && !keepsSchema) await listAsStored(client, name, trimmed, result, dryRun);
  } catch (error) {
    fail(result, error);
  }
  // Through the schema before, a value that etcd still holds would look lost, and be replaced by an older one.
  if (restored.target && !dryRun) await sleep(Math.max(0, lag.servedAt(restored.target) - Date.now()));
  return restored;
}

/** The last step, once the CRD's own owners may be back. `isDone` says that no lost value is outstanding. */
export async function finishCrd(
  client: KubeClient,
  { result }: RestoredCrd,
  saved: Crd,
  owners: Owners,
  isDone: boolean,
): Promise<void> {
  const path = crdPath(result.name);
  async function finish(): Promise<void> {
    let live = await client.request<Crd>(path);
    if (isDone && hiddenPlaces(live).size > 0) {
      const body = { metadata: { annotations: { [HIDDEN_PLACES]: null } } };
      live = await client.request(path, { method: 'PATCH', query: { fieldManager: RESTORER }, body });
    }
    live = await relink(client, path, live, owners.relinked(saved.metadata, live.metadata));
    if (!isUnfinished(live.metadata)) return;
    const links = await owners.link(saved.metadata);
    if (live.metadata.uid !== saved.metadata.uid) {
      live = await setOwners(client, path, live, joinOwners(links.references, ownersIn(live.metadata)));
      result.notes = links.notes;
      const [awaited] = links.awaited;
      if (awaited)
        throw new CannotRestore(
          `its owner ${awaited.kind} ${awaited.name} is not back; run restore again to link them`,
        );
    }
    const former = formerManagers(saved.metadata, links.newUids, (apiVersion) => apiVersion);
    await setManagers(client, path, live, handBack(live.metadata.managedFields ?? [], former));
  }
  await retryOnConflict(finish).catch((error) => fail(result, error));
}

/** `spec.versions` has one owner. If that stayed the restorer, Helm's next apply would end in a conflict. */
function handBackCrd(client: KubeClient, name: string, found: Crd): Promise<unknown> {
  const handOver = async (): Promise<unknown> => {
    const live = await client.request<Crd>(crdPath(name));
    const entries = handBack(live.metadata.managedFields ?? [], found.metadata.managedFields ?? []);
    return setManagers(client, crdPath(name), live, entries);
  };
  return retryOnConflict(handOver);
}

function addedVersions(found: Crd, repaired: Crd): string[] {
  return repaired.spec.versions.map(({ name }) => name).filter((name) => !findVersion(found, name));
}

/** Whether objects are stored in a version that was dropped. Only a list that fails shows it. */
async function hasStrandedObjects(client: KubeClient, found: Crd, repaired: Crd): Promise<boolean> {
  const version = listableVersion(found);
  if (!version || addedVersions(found, repaired).length === 0) return false;
  try {
    for await (const _ of listPages(client, collectionPath(found, version.name), { metadataOnly: true }));
    return false;
  } catch (error) {
    // A cache that cannot be filled answers 429.
    return (
      error instanceof KubeError && (error.status === 429 || error.message.includes('invalid group/version'))
    );
  }
}

/** So that the API server refuses to drop these versions again before their objects are migrated. */
function listAsStored(
  client: KubeClient,
  name: string,
  versions: string[],
  result: CrdResult,
  dryRun = false,
): Promise<void> {
  const write = async (): Promise<void> => {
    const live = await client.request<Crd>(crdPath(name));
    const stored = live.status?.storedVersions ?? [];
    const missing = [...new Set(versions)].filter((version) => !stored.includes(version));
    if (missing.length === 0) return;
    const body = {
      metadata: { resourceVersion: live.metadata.resourceVersion },
      status: { storedVersions: [...missing, ...stored] },
    };
    const options = { method: 'PATCH', query: { fieldManager: 'crd-guard' }, body } as const;
    if (!dryRun) await client.request(`${crdPath(name)}/status`, options);
    result.outcome = 'repaired';
    result.changes.push(...missing.map((version) => `${version} in status.storedVersions`));
  };
  return retryOnConflict(write);
}

async function waitUntilServed(client: KubeClient, crd: Crd): Promise<void> {
  await waitUntilEstablished(client, crd.metadata.name, Date.now() + ESTABLISH_MS).catch((error: Error) => {
    throw error instanceof KubeError ? error : new CannotRestore(error.message);
  });
  // Until then a 404 would read as an object that is gone. Any other error shows on the objects themselves.
  for (const { name } of crd.spec.versions.filter(({ served }) => served)) {
    const discover = (): Promise<unknown> =>
      client.request(collectionPath(crd, name), { query: { limit: 1 } });
    await repeating(discover, ({ status }) => status === 404).catch((error) => {
      if (hasStatus(error, 404)) throw new CannotRestore(`the API server does not serve ${name} yet`);
    });
  }
}

/** A CRD holds no object's values, so the API server's own words can be passed on. */
function fail(result: CrdResult, error: unknown): void {
  if (!(error instanceof CannotRestore || error instanceof KubeError) || hasStatus(error, 0, 401))
    throw error;
  result.outcome = 'failed';
  result.notes.push(error.message);
}
