import type { EventEmitter } from 'node:events';
import { type Command, Option } from 'commander';
import type { CheckOptions } from '../commands/review-proposal.ts';
import type { FleetChoice } from '../kube/find-cluster.ts';
import type { ProposalSource } from '../sources/proposal.ts';
import { withChartFlags } from './chart-options.ts';
import {
  loadPolicy,
  repeated,
  type ReportOptions,
  withAllObjects,
  withFleet,
  withReport,
} from './options.ts';
import { printReport } from './output.ts';
import { withProgress } from './progress.ts';

export interface CheckFlags
  extends ReportOptions, Omit<CheckOptions, 'policy'>, Omit<ProposalSource, 'location' | 'environment'> {}

/** Given several, the later in this list wins, as it does for Helm. */
const REUSE_FLAGS = [
  ['reset-then-reuse-values', "merge the release's values and the given ones into the new chart's"],
  ['reuse-values', "merge the given values into the release's"],
  ['reset-values', "ignore the release's values"],
] as const;

/** The argument and options that `check` and `apply` share. */
export function withProposal(command: Command): Command {
  withAllObjects(withReport(command))
    .argument(
      '<new>',
      'file or folder of manifests, - for standard input, a chart (folder, archive or reference), or REF:PATH in git',
    )
    .addOption(new Option('--kube-context <name>').hideHelp())
    .on('option:kube-context', (name: string) =>
      (command as Command & EventEmitter).emit('option:context', name),
    )
    .option('--as <user>', "judge by this user's exceptions, such as a GitOps controller's")
    .option('--as-group <group>', "judge by this group's exceptions; can be repeated", repeated)
    .optionsGroup('Options for a chart, as for helm upgrade:')
    .option('--release <name>', 'release to upgrade or install; without it, deletions cannot be seen')
    .option(
      '-n, --namespace <name>',
      "the release's namespace (default: $HELM_NAMESPACE, then the context's)",
    );

  for (const [name, description] of REUSE_FLAGS) {
    command.addOption(new Option(`--${name}`, description).implies({ reuse: name }));
  }
  return withChartFlags(command);
}

export async function givenPolicy({ policy }: CheckFlags): Promise<CheckOptions['policy']> {
  return policy === undefined
    ? undefined
    : { policy: await loadPolicy({ policy }), name: `the file ${policy}` };
}

export function defineCheck(program: Command): void {
  withProposal(withFleet(program.command('check')))
    .summary('judge files or a chart against the cluster; changes nothing')
    .description(
      'Say what would happen to each CRD, and what the webhook would answer, from the live objects. It uses your credentials and, without --policy, the policy of the guard. It needs no guard in the cluster, and changes nothing.',
    )
    .addHelpText(
      'after',
      '\nExamples:\n  crd-guard check config/crd/ --all-contexts\n  crd-guard check kedacore/keda --version 2.14.2 --release keda -n keda -f values.yaml',
    )
    .action(async (location: string, flags: CheckFlags & FleetChoice) => {
      const { checkLocation } = await import('../commands/check.ts');
      const options = { ...flags, location, environment: process.env, policy: await givenPolicy(flags) };
      printReport(await withProgress((progress) => checkLocation(options, { ...options, progress })), flags);
    });
}
