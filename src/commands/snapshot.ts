import { explainingRights, findGuard } from '../cluster/find-guard.ts';
import { selectCrds } from '../cluster/select-crds.ts';
import type { Crd } from '../crd/types.ts';
import { openSnapshotFile, writeSnapshotFile } from '../features/snapshots/file-store.ts';
import { saveWithProgress, userName } from '../features/snapshots/save-before-loss.ts';
import { SecretStore } from '../features/snapshots/secret-store.ts';
import {
  type Snapshot,
  SnapshotError,
  type SnapshotInfo,
  type SnapshotTarget,
} from '../features/snapshots/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { matchesGlob } from '../util/glob.ts';
import type { Progress } from '../util/progress.ts';
import { plain } from '../util/text.ts';

export interface SnapshotChoice {
  /** The guard's. */
  namespace?: string;
  file?: string[];
}

/** A file is read with no cluster, so the client is asked for only when it is needed. */
type Connect = () => Promise<KubeClient>;

async function inStore<T>(
  client: KubeClient,
  requested: string | undefined,
  rights: string,
  work: (store: SecretStore) => Promise<T>,
): Promise<T> {
  const { namespace } = await findGuard(client, requested).catch((error: Error) => {
    if (error.message.startsWith('found no'))
      error.message += ' A snapshot in a file needs no guard: use --file.';
    throw error;
  });
  return explainingRights(`${rights} in namespace ${namespace}`, () =>
    work(new SecretStore(client, namespace)),
  );
}

/** Newest first. */
export async function listSnapshots(
  connect: Connect,
  { namespace, file = [], crd: globs = ['*'] }: SnapshotChoice & { crd?: string[] },
): Promise<SnapshotInfo[]> {
  const all =
    file.length > 0
      ? (await openSnapshots(connect, [], { file })).map(({ info }) => info)
      : await inStore(await connect(), namespace, 'list Secrets', (store) => store.list());
  return all
    .filter(({ crd }) => globs.some((glob) => matchesGlob(glob, crd)))
    .sort((a, b) => b.time.localeCompare(a.time));
}

/** Those of the cluster that `ids` name, and those of the files: all of them, unless `ids` name some. */
export async function openSnapshots(
  connect: Connect,
  ids: string[],
  { namespace, file = [] }: SnapshotChoice,
): Promise<Snapshot[]> {
  const inFiles = new Map<string, Snapshot>();
  for (const path of file)
    for (const snapshot of await openSnapshotFile(path))
      if (!inFiles.get(snapshot.info.id)?.info.complete) inFiles.set(snapshot.info.id, snapshot);
  const unique = [...new Set(ids)];
  const named = unique.flatMap((id) => inFiles.get(id) ?? []);
  const snapshots = named.length > 0 ? named : [...inFiles.values()];
  const others = unique.filter((id) => !inFiles.has(id));
  if (others.length === 0) return snapshots;
  // No id has these, while the name of a file or a CRD does.
  const mistaken = others.find((id) => /[./]/.test(id));
  if (mistaken !== undefined) {
    throw new SnapshotError(
      `there is no snapshot ${plain(mistaken)}. \`crd-guard snapshot list\` shows the ids, and a file needs --file.`,
    );
  }
  return inStore(await connect(), namespace, 'get and list Secrets', async (store) => {
    for (const id of others) snapshots.push(await store.open(id));
    return snapshots;
  });
}

export async function saveSnapshots(
  client: KubeClient,
  names: string[],
  { namespace, file, progress }: { namespace?: string; file?: string; progress: Progress },
): Promise<SnapshotInfo[]> {
  // Reading all CRDs first finds a mistyped name before anything is saved.
  const crds: Crd[] = [];
  for await (const crd of selectCrds(client, names)) crds.push(crd);
  const user = await userName(client);
  async function saveAll(target: SnapshotTarget): Promise<SnapshotInfo[]> {
    const saved: SnapshotInfo[] = [];
    for (const crd of crds)
      saved.push(await saveWithProgress(client, { crd }, target, { user, cause: 'manual', progress }));
    return saved;
  }
  if (file !== undefined) return writeSnapshotFile(file, saveAll);
  return inStore(client, namespace, 'list the objects, and to create Secrets and update ConfigMaps', saveAll);
}

/** Deletes none if one of the ids is unknown. */
export async function deleteSnapshots(
  client: KubeClient,
  ids: string[],
  namespace: string | undefined,
): Promise<void> {
  await inStore(client, namespace, 'list and delete Secrets, and to update ConfigMaps', async (store) => {
    const known = new Set((await store.list()).map(({ id }) => id));
    const unknown = ids.find((id) => !known.has(id));
    if (unknown !== undefined)
      throw new SnapshotError(`there is no snapshot ${unknown}. Nothing was deleted.`);
    for (const id of new Set(ids)) await store.delete(id);
  });
}
