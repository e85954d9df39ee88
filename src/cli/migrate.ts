import { type Command, InvalidArgumentError } from 'commander';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { connect, loadPolicy, type ReportOptions, withCluster, withReport } from './options.ts';
import { EXIT, paint } from './output.ts';
import { printNote, withProgress } from './progress.ts';

interface MigrateFlags extends ClusterChoice, ReportOptions {
  all?: boolean;
  dryRun?: boolean;
  concurrency: number;
}

const MAX_CONCURRENCY = 256;

export function defineMigrate(program: Command): void {
  withCluster(withReport(program.command('migrate')))
    .summary('rewrite objects in the storage version, then trim status.storedVersions')
    .description(
      'Rewrite every object of a CRD in its storage version, repair managedFields that name old versions, and then trim status.storedVersions. It refuses a rewrite that would lose data, and is safe to interrupt and run again.',
    )
    .argument('[crd...]', 'full names of CRDs')
    .option('--all', 'migrate every CRD of the cluster')
    .option('--dry-run', 'have the API server check each write, and change nothing')
    .option('--concurrency <number>', 'writes in flight at once', parseConcurrency, 16)
    .addHelpText('after', '\nExample:\n  crd-guard migrate widgets.example.com --dry-run')
    .action(async (names: string[], options: MigrateFlags, command: Command) => {
      if (names.length > 0 === Boolean(options.all)) command.error('error: give either CRD names or --all');
      await runMigrate(names, options);
    });
}

async function runMigrate(names: string[], flags: MigrateFlags): Promise<void> {
  const { migrate } = await import('../commands/migrate.ts');
  const { renderMigration } = await import('../features/migration/render.ts');
  const { dryRun = false, concurrency, output, failOn } = flags;
  const policy = await loadPolicy(flags);
  const client = await connect(flags);
  const results = await withProgress((progress) =>
    migrate(client, { names, policy, dryRun, concurrency, progress }),
  );

  process.stdout.write(renderMigration(results, dryRun, output, paint));
  const failed = results.filter(({ outcome }) => outcome === 'failed');
  for (const { name, reason } of failed) printNote(`crd-guard: ${name}: ${reason?.split('\n')[0]}`);
  const isRefused = results.some(
    ({ outcome, verdict }) => outcome === 'refused' || (failOn === 'warn' && verdict?.judgements.length),
  );
  process.exitCode = failed.length > 0 ? EXIT.couldNotRun : isRefused ? EXIT.denied : EXIT.passed;
}

function parseConcurrency(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > MAX_CONCURRENCY)
    throw new InvalidArgumentError(`It must be from 1 to ${MAX_CONCURRENCY}.`);
  return Number(text);
}
