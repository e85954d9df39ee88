import type { Command } from 'commander';
import { type ClusterOptions, type ReportOptions, withCluster, withReport } from './options.ts';

export function defineScan(program: Command): void {
  withCluster(withReport(program.command('scan')))
    .summary('report the risks that a cluster already has')
    .description(
      'Report the risks that a cluster already has, worst first, each with its fix. It changes nothing. Findings are warnings unless the policy says otherwise.',
    )
    .argument('[crd...]', 'full names of CRDs (default: all)')
    .addHelpText('after', '\nExample:\n  crd-guard scan --fail-on warn')
    .action(async (names: string[], options: ClusterOptions & ReportOptions) => {
      const { runScan } = await import('../commands/scan.ts');
      await runScan(names, options);
    });
}
