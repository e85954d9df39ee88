import type { Crd } from '../crd/types.ts';
import { isKeptOnUpgrade } from '../plan/marks.ts';
import type { Policy } from '../policy/policy.ts';
import { reportFindings } from '../report/report.ts';
import type { Report, ReportFinding } from '../report/types.ts';
import { type Change, reviewChange } from '../review/review-change.ts';
import { isDenied } from '../review/verdict.ts';
import { positionOf } from '../sources/positions.ts';
import { readSides, type Side, type SideCrds, type SidesOptions } from '../sources/sides.ts';

export interface DiffOptions {
  policy: Policy;
}

export async function diffLocations(
  older: Side,
  newer: Side,
  options: DiffOptions & SidesOptions,
): Promise<Report> {
  return diff(...(await readSides(older, newer, options)), options);
}

export async function diff(older: SideCrds, newer: SideCrds, { policy }: DiffOptions): Promise<Report> {
  const crds: Report['crds'] = [];
  const [denied, warned]: [ReportFinding[][], ReportFinding[][]] = [[], []];
  for (const [name, before] of older.crds) {
    const { after, note } = successorOf(before, older, newer);
    // Applying a manifest leaves the status as it was.
    const change: Change = after
      ? { type: 'update', before, after: { ...after, status: before.status } }
      : { type: 'deletion', before };
    const verdict = await reviewChange(change, { policy });
    (isDenied(verdict) ? denied : warned).push(
      reportFindings(verdict).map((finding) => ({
        ...finding,
        ...positionOf(newer.crds.get(name) ?? before, finding),
      })),
    );
    crds.push({ name, change: after === before ? 'unchanged' : after ? 'update' : 'delete', note });
  }
  for (const name of newer.crds.keys()) if (!older.crds.has(name)) crds.push({ name, change: 'create' });
  return { findings: [...denied, ...warned].flat(), crds };
}

/** Helm deletes a CRD that leaves a chart's templates, even for its `crds/`, unless the CRD says to keep it. */
function successorOf(before: Crd, older: SideCrds, newer: SideCrds): { after?: Crd; note?: string } {
  const { name } = before.metadata;
  const after = newer.crds.get(name);
  if (!older.chart?.templated.has(name) || !newer.chart || newer.chart.templated.has(name)) return { after };
  if (isKeptOnUpgrade(before))
    return { after: after ?? before, note: 'it leaves the templates, and Helm keeps it' };
  return { note: after && 'it leaves the templates, so Helm deletes it' };
}
