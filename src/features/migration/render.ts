// The report of `migrate`.
import { allowCommand } from '../../report/describe.ts';
import { type Format, type Paint, render } from '../../report/render.ts';
import { reportFindings } from '../../report/report.ts';
import type { Report } from '../../report/types.ts';
import type { Verdict } from '../../review/verdict.ts';
import { count, plain } from '../../util/text.ts';

export interface MigrationResult {
  name: string;
  /** `failed` means that the migration could not run; `skipped`, that there is no version to read objects in. */
  outcome: 'migrated' | 'current' | 'skipped' | 'refused' | 'failed';
  reason?: string;
  storageVersion?: string;
  trimmed: string[];
  /** Objects that were written. For one already in the storage version, that changes nothing. */
  rewritten: number;
  /** Those of them whose managedFields named an old version. */
  repaired: number;
  failed: number;
  /** The first few objects that failed. */
  failures: { object: string; reason: string }[];
  /** What admission webhooks said of the trim. */
  warnings: string[];
  /** What a rewrite would prune. */
  verdict?: Verdict;
  /** The copy that was saved before a loss that was allowed. */
  snapshot?: { id: string; file?: string; restore: string };
}

export function renderMigration(
  results: MigrationResult[],
  dryRun: boolean,
  format: Format,
  paint: Paint,
): string {
  const report: Report = {
    findings: results.flatMap(({ verdict }) => (verdict ? reportFindings(verdict) : [])),
    crds: results.map(({ verdict, outcome, ...rest }) => ({
      ...rest,
      change: outcome,
      allow: verdict && allowCommand(verdict),
    })),
  };
  if (format === 'json') return render({ ...report, dryRun } as Report, format, paint);
  // Markdown makes no markup of an indented block.
  const indent = format === 'markdown' ? '    ' : '';
  const lines = results.flatMap((result) => describe(result, dryRun));
  const outcomes = (lines.length > 0 ? lines : ['The cluster has no CRDs.']).map(
    (line) => `${indent}${plain(line)}\n`,
  );
  return outcomes.join('') + (report.findings.length > 0 ? `\n${render(report, format, paint)}` : '');
}

function describe(result: MigrationResult, dryRun: boolean): string[] {
  const { name, outcome, reason, failures, warnings } = result;
  if (outcome === 'skipped') return [`${name}: skipped, as no version is served`];
  if (reason === undefined)
    return [`${name}: ${describeWork(result, dryRun)}`, ...warnings.map((text) => `  ${text}`)];
  const [first, ...rest] = reason.split('\n');
  return [
    `${name}: ${outcome === 'refused' ? 'not migrated' : 'could not migrate'}: ${first}`,
    ...[...rest, ...failures.map(({ object, reason }) => `${object}: ${reason}`)].map((line) => `  ${line}`),
  ];
}

function describeWork(
  { storageVersion, trimmed, rewritten, repaired }: MigrationResult,
  dryRun: boolean,
): string {
  const did = (past: string, base: string): string => (dryRun ? `would ${base}` : past);
  return [
    rewritten > 0 && `${did('rewrote', 'rewrite')} ${count(rewritten, 'object')} in ${storageVersion}`,
    repaired > 0 && `${did('repaired', 'repair')} the managedFields of ${repaired}`,
    trimmed.length > 0
      ? `${did('trimmed', 'trim')} ${trimmed.join(', ')} from status.storedVersions`
      : 'nothing to trim',
  ]
    .filter(Boolean)
    .join('; ');
}
