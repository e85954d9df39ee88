import { concurrently } from '../util/concurrently.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import { selectCrds } from '../cluster/select-crds.ts';
import { type ReportFinding, reportFindings } from '../report/report.ts';
import { count } from '../util/text.ts';
import { scanCrd, severity } from '../review/scan.ts';
import { connect } from '../cli/cluster.ts';
import { type ClusterOptions, loadPolicy, type ReportOptions } from '../cli/options.ts';
import { printReport } from '../cli/output.ts';
import { Progress } from '../cli/progress.ts';

const CRDS_AT_ONCE = 12;

export async function runScan(names: string[], options: ClusterOptions & ReportOptions): Promise<void> {
  const policy = await loadPolicy(options);
  const client = connect(options);
  const objects = new LiveObjects(client);
  const progress = new Progress();
  const byCrd = new Map<string, ReportFinding[]>();
  await concurrently(selectCrds(client, names), CRDS_AT_ONCE, async (crd) => {
    byCrd.set(crd.metadata.name, reportFindings(await scanCrd(crd, objects, policy)));
    progress.update(`${count(byCrd.size, 'CRD')} scanned`);
  }).finally(() => progress.clear());

  const scanned = [...byCrd.keys()].sort();
  const findings = scanned.flatMap((name) => byCrd.get(name) ?? []).sort((a, b) => severity(a) - severity(b));
  const worstFirst = new Set([...findings.map(({ crd }) => crd), ...scanned]);
  printReport({ findings, crds: Array.from(worstFirst, (name) => ({ name, change: 'none' })) }, options);
}
