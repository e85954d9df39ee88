import type { Command } from 'commander';
import type { ClusterChoice } from '../kube/find-cluster.ts';
import { connect, loadPolicy, type ReportOptions, withCluster, withReport } from './options.ts';
import { printReport } from './output.ts';
import { withProgress } from './progress.ts';

export function defineScan(program: Command): void {
  withCluster(withReport(program.command('scan')))
    .summary('report the risks that a cluster already has')
    .description(
      'Report the risks that a cluster already has, worst first, each with its fix. It changes nothing. Findings are warnings unless the policy says otherwise.',
    )
    .argument('[crd...]', 'full names of CRDs (default: all)')
    .addHelpText('after', '\nExample:\n  crd-guard scan --fail-on warn')
    .action(async (names: string[], options: ClusterChoice & ReportOptions) => {
      const { scan } = await import('../commands/scan.ts');
      const policy = await loadPolicy(options);
      const client = await connect(options);
      printReport(await withProgress((progress) => scan(client, { names, policy, progress })), options);
    });
}
