import { concurrently } from '../util/concurrently.ts';
import { Migrator } from '../features/migration/migrate.ts';
import type { Sighting } from '../features/migration/settle.ts';
import { selectCrds } from '../cluster/select-crds.ts';
import { type MigrationResult, renderMigration } from '../features/migration/render.ts';
import { connect } from '../cli/cluster.ts';
import type { MigrateFlags } from '../cli/migrate.ts';
import { loadPolicy } from '../cli/options.ts';
import { EXIT, paint } from '../cli/output.ts';
import { Progress } from '../cli/progress.ts';

const CRDS_AT_ONCE = 8;

export async function runMigrate(names: string[], options: MigrateFlags): Promise<void> {
  const { dryRun = false, concurrency, output, failOn } = options;
  const policy = await loadPolicy(options);
  const client = connect(options);
  // Seeing all CRDs first finds a mistyped name before any write, and lets them settle together.
  const sightings: Sighting[] = [];
  for await (const { metadata } of selectCrds(client, names, true)) {
    const { name, uid, generation } = metadata;
    sightings.push({ metadata: { name, uid, generation }, at: performance.now() });
  }

  const progress = new Progress();
  const results: MigrationResult[] = [];
  const onProgress = (text: string): void =>
    progress.update(
      sightings.length > 1 ? `${results.length} of ${sightings.length} CRDs done; ${text}` : text,
    );
  let hasWaited = false;
  const onWait = (): void => {
    if (!hasWaited)
      progress.note('Waiting a few seconds, in case the storage version has only just changed.');
    hasWaited = true;
  };
  const migrator = new Migrator(client, { policy, dryRun, concurrency, onProgress, onWait });
  await concurrently(sightings, CRDS_AT_ONCE, async (sighting) => {
    results.push(await migrator.migrate(sighting));
  });
  progress.clear();

  results.sort((a, b) => (a.name < b.name ? -1 : 1));
  process.stdout.write(renderMigration(results, dryRun, output, paint));
  const failed = results.filter(({ outcome }) => outcome === 'failed');
  for (const { name, reason } of failed) progress.note(`crd-guard: ${name}: ${reason?.split('\n')[0]}`);
  const isRefused = results.some(
    ({ outcome, verdict }) => outcome === 'refused' || (failOn === 'warn' && verdict?.judgements.length),
  );
  process.exitCode = failed.length > 0 ? EXIT.couldNotRun : isRefused ? EXIT.denied : EXIT.passed;
}
