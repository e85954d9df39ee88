import type { Report, ReportCluster } from './types.ts';

/** The mildest finding that fails a report. */
export type FailOn = 'deny' | 'warn';

export function fails({ findings }: Report, failOn: FailOn): boolean {
  return findings.some(({ action }) => action === 'deny' || failOn === 'warn');
}

/** A denial stands whatever was not seen, but nothing passes unseen. */
export function resultOf(report: Report, failOn: FailOn): ReportCluster['result'] {
  if (fails(report, 'deny')) return 'denied';
  if (report.unfinished) return 'unfinished';
  return fails(report, failOn) ? 'warned' : 'passed';
}
