import { parseMove } from '../features/snapshots/restore/moves.ts';
import { restoreSnapshots } from '../features/snapshots/restore/restore.ts';
import type { RestoreReport } from '../features/snapshots/restore/types.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Progress } from '../util/progress.ts';
import { openSnapshots, type SnapshotChoice } from './snapshot.ts';

export interface RestoreOptions extends SnapshotChoice {
  dryRun?: boolean;
  /** Each is `OLD_PATH=NEW_PATH`. */
  move?: string[];
  allObjects?: boolean;
  progress: Progress;
}

export async function restore(
  client: KubeClient,
  ids: string[],
  options: RestoreOptions,
): Promise<RestoreReport> {
  const moves = (options.move ?? []).map(parseMove);
  const snapshots = await openSnapshots(() => Promise.resolve(client), ids, options);
  return restoreSnapshots(client, snapshots, { ...options, moves });
}
