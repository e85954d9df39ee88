import type { Command } from 'commander';
import { loadPolicy, type ReportOptions, withReport } from './options.ts';
import { printReport } from './output.ts';

export function defineDiff(program: Command): void {
  withReport(program.command('diff'))
    .summary('compare two sets of CRDs, with no cluster')
    .description(
      'Compare two sets of CRDs. With no cluster to show that a field is unused, data rules deny and validation rules warn.',
    )
    .argument('<old>', 'file or folder of manifests, or - for standard input')
    .argument('<new>', 'the same, after the change')
    .addHelpText(
      'after',
      '\nExample:\n  kubectl get crd widgets.example.com -o yaml | crd-guard diff - crds/',
    )
    .action(async (before: string, after: string, options: ReportOptions) => {
      const { diffLocations } = await import('../commands/diff.ts');
      printReport(await diffLocations(before, after, { policy: await loadPolicy(options) }), options);
    });
}
