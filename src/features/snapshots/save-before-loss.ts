// The copy that a command keeps before it causes a loss that it is allowed to.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findGuard } from '../../cluster/find-guard.ts';
import { SchemaLag } from '../../cluster/schema-lag.ts';
import type { KubeClient } from '../../kube/client.ts';
import { reviewSelf } from '../../kube/self-review.ts';
import type { Progress } from '../../util/progress.ts';
import { shellWord } from '../../util/shell.ts';
import { count } from '../../util/text.ts';
import { writeSnapshotFile } from './file-store.ts';
import { newOrigin, saveCrd } from './save.ts';
import { SecretStore } from './secret-store.ts';
import {
  type Cause,
  type Definitions,
  SnapshotError,
  type SnapshotInfo,
  type SnapshotTarget,
} from './types.ts';

export interface SavedCopy {
  id: string;
  /** Set when it is not in the cluster. */
  file?: string;
  /** The command that restores it. */
  restore: string;
}

/**
 * Saves a live CRD and its objects in the guard's namespace, or else in a file of the working directory, and says
 * where. It throws if neither works, and the change must then not be made.
 */
export async function saveBeforeLoss(
  client: KubeClient,
  definitions: Definitions,
  { cause, progress }: { cause: Cause; progress: Progress },
): Promise<SavedCopy> {
  const { name } = definitions.crd.metadata;
  const user = await userName(client);
  const saveInto = (target: SnapshotTarget): Promise<SnapshotInfo> =>
    saveWithProgress(client, definitions, target, { user, cause, progress });
  const announce = ({ id, objects }: SnapshotInfo, where: string, file?: string): SavedCopy => {
    const restore = `crd-guard restore ${file ? `--file ${shellWord(file)}` : id}`;
    progress.note(`Saved ${name} and ${count(objects, 'object')} in ${where}. To undo: ${restore}`);
    return { id, file, restore };
  };

  try {
    const { namespace } = await findGuard(client, undefined);
    return announce(await saveInto(new SecretStore(client, namespace)), `namespace ${namespace}`);
  } catch {
    // No guard, no right to its Secrets, or no room. A fault in reading the objects shows again below.
  }
  const file = resolve(`${newOrigin(definitions.crd, user, cause).id}.snapshot`);
  try {
    return announce(await writeSnapshotFile(file, saveInto), 'a file, which may hold credentials', file);
  } catch (error) {
    throw new SnapshotError(`${name} could not be saved, so it was not changed: ${(error as Error).message}`);
  }
}

export async function userName(client: KubeClient): Promise<string> {
  return (await reviewSelf(client)).user?.username ?? 'unknown';
}

export async function saveWithProgress(
  client: KubeClient,
  { crd, after }: Definitions,
  target: SnapshotTarget,
  { user, cause, progress }: { user: string; cause: Cause; progress: Progress },
): Promise<SnapshotInfo> {
  const onProgress = (read: number): void =>
    progress.update(`Saving ${crd.metadata.name}: ${count(read, 'object')}`);
  // Just after a change, a list is still pruned by the schema before.
  await sleep(Math.max(0, new SchemaLag().servedAt(crd) - Date.now()));
  return saveCrd(client, crd, target, { user, cause, after, onProgress });
}
