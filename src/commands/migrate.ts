import { selectCrds } from '../cluster/select-crds.ts';
import { Migrator } from '../features/migration/migrate.ts';
import type { MigrationResult } from '../features/migration/render.ts';
import type { CrdReading } from '../features/migration/settle.ts';
import { saveBeforeLoss } from '../features/snapshots/save-before-loss.ts';
import { needsSnapshot } from '../features/snapshots/subjects.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Policy } from '../policy/policy.ts';
import { concurrently } from '../util/concurrently.ts';
import type { Progress } from '../util/progress.ts';

const CRDS_AT_ONCE = 8;

export interface MigrateOptions {
  /** Empty for all CRDs. */
  names: string[];
  policy: Policy;
  dryRun: boolean;
  concurrency: number;
  progress: Progress;
}

/** The result for each CRD, by name. */
export async function migrate(client: KubeClient, options: MigrateOptions): Promise<MigrationResult[]> {
  const { names, policy, dryRun, concurrency, progress } = options;
  // Seeing all CRDs first finds a mistyped name before any write, and lets them settle together.
  const readings: CrdReading[] = [];
  for await (const { metadata } of selectCrds(client, names, true)) {
    const { name, uid, generation } = metadata;
    readings.push({ metadata: { name, uid, generation }, at: performance.now() });
  }

  const results: MigrationResult[] = [];
  const onProgress = (text: string): void =>
    progress.update(
      readings.length > 1 ? `${results.length} of ${readings.length} CRDs done; ${text}` : text,
    );
  const notes = new Set<string>();
  const onWait = (why: string): void => {
    if (!notes.has(why)) progress.note(why);
    notes.add(why);
  };
  const migrator = new Migrator(client, {
    policy,
    dryRun,
    concurrency,
    onProgress,
    onWait,
    save: async (verdict) =>
      needsSnapshot(verdict)
        ? saveBeforeLoss(client, { crd: verdict.crd }, { cause: 'migrate', progress })
        : undefined,
  });
  await concurrently(readings, CRDS_AT_ONCE, async (reading) => {
    results.push(await migrator.migrate(reading));
  });
  return results.sort((a, b) => (a.name < b.name ? -1 : 1));
}
