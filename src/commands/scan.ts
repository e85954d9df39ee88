import { LiveObjects } from '../cluster/live-objects.ts';
import { selectCrds } from '../cluster/select-crds.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Policy } from '../policy/policy.ts';
import { reportFindings } from '../report/report.ts';
import type { Report, ReportFinding } from '../report/types.ts';
import { scanCrd, severity } from '../review/scan.ts';
import { concurrently } from '../util/concurrently.ts';
import type { Progress } from '../util/progress.ts';
import { count } from '../util/text.ts';

const CRDS_AT_ONCE = 12;

export interface ScanOptions {
  /** Empty for all CRDs. */
  names: string[];
  policy: Policy;
  progress: Progress;
}

/** The risks that a cluster already has, worst first. */
export async function scan(client: KubeClient, { names, policy, progress }: ScanOptions): Promise<Report> {
  const objects = new LiveObjects(client);
  const byCrd = new Map<string, ReportFinding[]>();
  await concurrently(selectCrds(client, names), CRDS_AT_ONCE, async (crd) => {
    byCrd.set(crd.metadata.name, reportFindings(await scanCrd(crd, objects, policy)));
    progress.update(`${count(byCrd.size, 'CRD')} scanned`);
  });

  const scanned = [...byCrd.keys()].sort();
  const findings = scanned.flatMap((name) => byCrd.get(name) ?? []).sort((a, b) => severity(a) - severity(b));
  const worstFirst = new Set([...findings.map(({ crd }) => crd), ...scanned]);
  return { findings, crds: Array.from(worstFirst, (name) => ({ name, change: 'none' })) };
}
