import { type Command, Option } from 'commander';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { type CheckFlags, givenPolicy, withProposal } from './check.ts';
import { connect, durationIn, withCluster } from './options.ts';
import { EXIT, printReport } from './output.ts';
import { withProgress } from './progress.ts';

interface ApplyFlags extends CheckFlags, ClusterChoice {
  dryRun?: boolean;
  /** In milliseconds. */
  timeout: number;
}

export function defineApply(program: Command): void {
  const command = program
    .command('apply')
    .option('--dry-run', 'check, and try each change on the API server, but store nothing')
    .addOption(
      new Option('--timeout <duration>', 'how long to wait until the CRDs are established')
        .argParser(durationIn(0, Infinity, 'a time such as 30s or 5m'))
        .default(60_000, '1m'),
    );
  withProposal(withCluster(command))
    .summary('check, then install or upgrade the CRDs')
    .description(
      'Check, and change nothing if anything is denied. Then apply the CRDs server-side and wait until they are established. Of a chart it applies crds/, which Helm does not upgrade. It never deletes.',
    )
    .addHelpText(
      'after',
      '\nExamples:\n  crd-guard apply config/crd/\n  crd-guard apply nginx-stable/nginx-ingress --version 2.1.0 --release nginx -n ingress',
    )
    .action(async (location: string, flags: ApplyFlags) => {
      const { apply } = await import('../commands/apply.ts');
      const policy = await givenPolicy(flags);
      const client = await connect(flags);
      const source = { ...flags, location, environment: process.env };
      const { report, isDeniedByCluster } = await withProgress((progress) =>
        apply({ client, context: flags.context, progress }, source, { ...flags, policy }),
      );
      printReport(report, flags);
      if (isDeniedByCluster) process.exitCode = EXIT.denied;
    });
}
