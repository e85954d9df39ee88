import { type Command, Option } from 'commander';
import type { ProposalSource } from '../sources/proposal.ts';
import { connect, loadPolicy, type ReportOptions, withCluster, withReport } from './options.ts';
import { printReport } from './output.ts';
import { withProgress } from './progress.ts';

export interface CheckFlags extends ReportOptions, Omit<ProposalSource, 'location' | 'environment'> {}

const VALUE_FLAGS = [
  ['-f, --values <file>', 'values file; can be repeated, as can those below'],
  ['--set <key=value>', 'set values'],
  ['--set-string <key=value>', 'set values as strings'],
  ['--set-json <key=json>', 'set values from JSON'],
  ['--set-file <key=path>', 'set values from files'],
  ['--set-literal <key=value>', 'set one value as it is written'],
] as const;

/** Given several, the later in this list wins, as it does for Helm. */
const REUSE_FLAGS = [
  ['reset-then-reuse-values', "merge the release's values and the given ones into the new chart's"],
  ['reuse-values', "merge the given values into the release's"],
  ['reset-values', "ignore the release's values"],
] as const;

const CHART_FLAGS = [
  ['--version <version>', 'version of the chart'],
  ['--repo <url>', 'repository of the chart'],
  ['--devel', 'consider pre-release versions'],
  ['--ca-file <file>', "CA of the chart's repository"],
  ['--plain-http', "reach the chart's registry without TLS"],
  ['--skip-schema-validation', "do not check the values against the chart's schema"],
] as const;

/** The argument and options that `check` and `apply` share. */
export function withProposal(command: Command): Command {
  withCluster(withReport(command))
    .argument(
      '<new>',
      'file or folder of manifests, - for standard input, or a chart: folder, archive or reference',
    )
    .addOption(new Option('--kube-context <name>').hideHelp())
    .on('option:kube-context', (name: string) => command.setOptionValue('context', name))
    .optionsGroup('Options for a chart, as for helm upgrade:')
    .option('--release <name>', 'release to upgrade or install; without it, deletions cannot be seen')
    .option(
      '-n, --namespace <name>',
      "the release's namespace (default: $HELM_NAMESPACE, then the context's)",
    );

  for (const [list, flags] of [
    ['valueFlags', VALUE_FLAGS],
    ['chartFlags', CHART_FLAGS],
  ] as const) {
    const passed: string[] = [];
    command.setOptionValue(list, passed);
    for (const [syntax, description] of flags) {
      const option = new Option(syntax, description);
      command.addOption(option).on(`option:${option.name()}`, (value?: string) => {
        passed.push(option.required ? `${option.long}=${value}` : `${option.long}`);
      });
    }
  }
  for (const [name, description] of REUSE_FLAGS) {
    command.addOption(new Option(`--${name}`, description).implies({ reuse: name }));
  }
  return command.option('--helm <program>', 'helm to run', 'helm');
}

export function defineCheck(program: Command): void {
  withProposal(program.command('check'))
    .summary('judge files or a chart against the cluster; changes nothing')
    .description(
      'Say what would happen to each CRD, and what the webhook would answer, from the live objects. It uses your credentials, needs no guard in the cluster, and changes nothing.',
    )
    .addHelpText(
      'after',
      '\nExamples:\n  crd-guard check config/crd/\n  crd-guard check kedacore/keda --version 2.14.2 --release keda -n keda -f values.yaml',
    )
    .action(async (location: string, flags: CheckFlags) => {
      const { check } = await import('../commands/check.ts');
      const policy = await loadPolicy(flags);
      const client = await connect(flags);
      const source = { ...flags, location, environment: process.env };
      printReport(await withProgress((progress) => check(client, source, { policy, progress })), flags);
    });
}
