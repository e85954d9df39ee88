import type { Command } from 'commander';
import type { HelmFlags } from '../sources/input.ts';
import type { SidesOptions } from '../sources/sides.ts';
import { collect, withChartFlags } from './chart-options.ts';
import { loadPolicy, type ReportOptions, withReport } from './options.ts';
import { printReport } from './output.ts';
import { printNote } from './progress.ts';

export function defineDiff(program: Command): void {
  const command = withReport(program.command('diff'))
    .summary('compare two sets of CRDs, with no cluster')
    .description(
      'Compare two sets of CRDs. With no cluster to show that a field is unused, data rules deny and validation rules warn.',
    )
    .argument('<old>', 'file or folder of manifests, - for standard input, a chart, or REF:PATH in git')
    .argument('<new>', 'the same, after the change')
    .option('--missing-ok', 'take an OLD that its revision lacks as having no CRDs')
    .optionsGroup('Options for each side that is a chart, as for helm template:')
    .option('--release <name>', 'name of the release')
    .option('-n, --namespace <name>', "the release's namespace");
  withChartFlags(command, [
    ['--kube-version <version>', 'Kubernetes version for .Capabilities'],
    ['--api-versions <list>', 'API versions for .Capabilities'],
  ]).optionsGroup('Options for one side, which come after those above:');
  const flagsOf = (side: 'old' | 'new'): HelmFlags => {
    const named = (...syntaxes: string[]): string[] =>
      collect(
        command,
        syntaxes.map((syntax) => [`--${side}-${syntax}`, `for ${side.toUpperCase()} alone`]),
      );
    return {
      chartFlags: named('version <version>', 'repo <url>'),
      valueFlags: named('values <file>', 'set <key=value>'),
    };
  };
  const [oldFlags, newFlags] = [flagsOf('old'), flagsOf('new')];

  command
    .addHelpText(
      'after',
      `
Examples:
  crd-guard diff origin/main:config/crd config/crd
  crd-guard diff kedacore/keda kedacore/keda --old-version 2.14.2 --new-version 2.15.0 -f values.yaml
  kubectl get crd widgets.example.com -o yaml | crd-guard diff - crds/`,
    )
    .action(async (before: string, after: string, flags: ReportOptions & SidesOptions) => {
      const { diffLocations } = await import('../commands/diff.ts');
      const options = {
        ...flags,
        policy: await loadPolicy(flags),
        environment: process.env,
        onNote: printNote,
      };
      printReport(
        await diffLocations({ ...oldFlags, location: before }, { ...newFlags, location: after }, options),
        flags,
      );
    });
}
