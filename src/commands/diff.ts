import { readCrds } from '../sources/crds.ts';
import { type Report, reportFindings } from '../report/report.ts';
import { judge } from '../review/judge.ts';
import { findInDeletion, findInUpdate } from '../rules/index.ts';
import { loadPolicy, type ReportOptions } from '../cli/options.ts';
import { printReport } from '../cli/output.ts';

export async function runDiff(
  oldLocation: string,
  newLocation: string,
  options: ReportOptions,
): Promise<void> {
  if (oldLocation === '-' && newLocation === '-')
    throw new Error('only one of OLD and NEW can be standard input');
  const policy = await loadPolicy(options);
  const oldCrds = await readCrds(oldLocation);
  const newCrds = await readCrds(newLocation);

  const report: Report = { findings: [], crds: [] };
  for (const [name, before] of oldCrds) {
    const after = newCrds.get(name);
    // Applying a manifest leaves the status as it was.
    const findings = after
      ? findInUpdate(before, { ...after, status: before.status })
      : findInDeletion(before);
    report.findings = report.findings.concat(
      reportFindings(await judge({ before, after, findings }, { policy })),
    );
    report.crds.push({ name, change: after ? 'update' : 'delete' });
  }
  for (const name of newCrds.keys()) if (!oldCrds.has(name)) report.crds.push({ name, change: 'create' });
  printReport(report, options);
}
