// What every format says of a report as a whole.
import { count, plain } from '../util/text.ts';
import type { Report, ReportCluster, ReportCrd, ReportFinding } from './types.ts';

/** A CRD, on one cluster, and its findings. */
export interface Section {
  crd: ReportCrd;
  findings: ReportFinding[];
}

/** Each CRD that has findings, in the order of its first. */
export function sectionsOf({ crds, findings }: Report): Section[] {
  const byKey = new Map(crds.map((crd) => [`${crd.name} ${crd.cluster}`, { crd, findings: [] } as Section]));
  const sections = new Set<Section>();
  for (const finding of findings) {
    const section = byKey.get(`${finding.crd} ${finding.cluster}`);
    section?.findings.push(finding);
    if (section) sections.add(section);
  }
  return [...sections];
}

export function countDenied(findings: ReportFinding[]): number {
  return findings.filter(({ action }) => action === 'deny').length;
}

/** It holds no user's text. */
export function summaryOf({ crds, findings, outcome, unfinished, clusters }: Report): string {
  const denied = countDenied(findings);
  const result =
    findings.length === 0 ? 'no findings' : `${denied} denied, ${count(findings.length - denied, 'warning')}`;
  const checked = count(new Set(crds.map(({ name }) => name)).size, 'CRD');
  const open = clusters?.filter((cluster) => cluster.error ?? cluster.unfinished).length;
  return [
    `${checked} checked${clusters ? ` on ${count(clusters.length, 'cluster')}` : ''}: ${result}.`,
    open && `${count(open, 'cluster')} could not be checked in full.`,
    unfinished && `Not finished: the objects of ${count(unfinished.length, 'CRD')} could not be read.`,
    outcome,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Why a report, or a cluster's part of it, cannot pass whatever it found. */
export function problemsOf({
  unfinished = [],
  error,
}: Pick<ReportCluster, 'unfinished' | 'error'>): string[] {
  return error === undefined
    ? unfinished.map(({ crd, cause }) => plain(`${crd}: ${cause}`))
    : [plain(error.replaceAll('\n', ' '))];
}

export function placeOf({ rule, version, path }: ReportFinding): string {
  return plain([rule, version, path].filter(Boolean).join(' '));
}
