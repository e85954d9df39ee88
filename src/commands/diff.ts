import type { Crd } from '../crd/types.ts';
import type { Policy } from '../policy/policy.ts';
import { reportFindings } from '../report/report.ts';
import type { Report } from '../report/types.ts';
import { type Change, reviewChange } from '../review/review-change.ts';
import { readCrds } from '../sources/crds.ts';

export interface DiffOptions {
  policy: Policy;
}

/** Each location is a file, a folder or `-`. */
export async function diffLocations(
  oldLocation: string,
  newLocation: string,
  options: DiffOptions,
): Promise<Report> {
  if (oldLocation === '-' && newLocation === '-')
    throw new Error('only one of OLD and NEW can be standard input');
  return diff(await readCrds(oldLocation), await readCrds(newLocation), options);
}

export async function diff(
  oldCrds: ReadonlyMap<string, Crd>,
  newCrds: ReadonlyMap<string, Crd>,
  { policy }: DiffOptions,
): Promise<Report> {
  const report: Report = { findings: [], crds: [] };
  for (const [name, before] of oldCrds) {
    const after = newCrds.get(name);
    // Applying a manifest leaves the status as it was.
    const change: Change = after
      ? { type: 'update', before, after: { ...after, status: before.status } }
      : { type: 'deletion', before };
    report.findings = report.findings.concat(reportFindings(await reviewChange(change, { policy })));
    report.crds.push({ name, change: after ? 'update' : 'delete' });
  }
  for (const name of newCrds.keys()) if (!oldCrds.has(name)) report.crds.push({ name, change: 'create' });
  return report;
}
