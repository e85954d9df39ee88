import { createOwnerCheck } from '../cluster/crd-owners.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import { selectCrds } from '../cluster/select-crds.ts';
import { type Policy, rulingFor } from '../policy/policy.ts';
import { reportFindings } from '../report/report.ts';
import type { Report } from '../report/types.ts';
import { scanCrd, severity } from '../review/scan.ts';
import { objectsUnlistable } from '../rules/objects-unlistable.ts';
import type { TargetCluster } from '../sources/proposal.ts';
import { concurrently } from '../util/concurrently.ts';
import { count } from '../util/text.ts';
import { type FleetOptions, onClusters } from './fleet.ts';
import { unfinishedIn } from './unfinished.ts';

const CRDS_AT_ONCE = 12;

export interface ScanOptions {
  /** Empty for all CRDs. */
  names: string[];
  policy: Policy;
  allObjects?: boolean;
}

/** The risks that each cluster already has, worst first. */
export function scan(options: ScanOptions & FleetOptions): Promise<Report> {
  return onClusters(options, (target) => scanCluster(target, options));
}

async function scanCluster({ client, progress }: TargetCluster, options: ScanOptions): Promise<Report> {
  const { names, policy, allObjects } = options;
  const objects = new LiveObjects(client, { allObjects });
  const ownersFate = createOwnerCheck(client);
  const byCrd = new Map<string, Pick<Report, 'findings' | 'unfinished'>>();
  await concurrently(selectCrds(client, names), CRDS_AT_ONCE, async (crd) => {
    const verdict = await scanCrd(crd, objects, policy, await ownersFate(crd));
    const subject = { crd: crd.metadata.name, user: undefined, now: Date.now() };
    // Turning this rule off is how to accept that a CRD is out of reach.
    const unfinished = unfinishedIn(
      [verdict],
      ({ finding }) => rulingFor(policy, { ...finding, rule: objectsUnlistable }, subject).action !== 'off',
    );
    byCrd.set(crd.metadata.name, { findings: reportFindings(verdict), unfinished });
    progress.update(`${count(byCrd.size, 'CRD')} scanned`);
  });

  const scanned = [...byCrd.keys()].sort();
  const findings = scanned
    .flatMap((name) => byCrd.get(name)?.findings ?? [])
    .sort((a, b) => severity(a) - severity(b));
  const unfinished = scanned.flatMap((name) => byCrd.get(name)?.unfinished ?? []);
  const worstFirst = new Set([...findings.map(({ crd }) => crd), ...scanned]);
  return {
    findings,
    crds: Array.from(worstFirst, (name) => ({ name, change: 'none' })),
    unfinished: unfinished.length > 0 ? unfinished : undefined,
  };
}
