import type { Command } from 'commander';
import type { FleetChoice } from '../kube/find-cluster.ts';
import { loadPolicy, type ReportOptions, withAllObjects, withFleet, withReport } from './options.ts';
import { printReport } from './output.ts';
import { withProgress } from './progress.ts';

export function defineScan(program: Command): void {
  withAllObjects(withFleet(withReport(program.command('scan'))))
    .summary('report the risks that a cluster already has')
    .description(
      'Report the risks that a cluster already has, worst first, each with its fix. It changes nothing. Findings are warnings unless the policy says otherwise.',
    )
    .argument('[crd...]', 'full names of CRDs (default: all)')
    .addHelpText('after', '\nExample:\n  crd-guard scan --fail-on warn')
    .action(async (names: string[], flags: FleetChoice & ReportOptions & { allObjects?: boolean }) => {
      const { scan } = await import('../commands/scan.ts');
      const options = { ...flags, names, environment: process.env, policy: await loadPolicy(flags) };
      printReport(await withProgress((progress) => scan({ ...options, progress })), flags);
    });
}
