import { type Command, InvalidArgumentError } from 'commander';
import { type ClusterOptions, type ReportOptions, withCluster, withReport } from './options.ts';

export interface MigrateFlags extends ClusterOptions, ReportOptions {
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
      const { runMigrate } = await import('../commands/migrate.ts');
      await runMigrate(names, options);
    });
}

function parseConcurrency(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > MAX_CONCURRENCY)
    throw new InvalidArgumentError(`It must be from 1 to ${MAX_CONCURRENCY}.`);
  return Number(text);
}
