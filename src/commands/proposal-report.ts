// The report of `check` and `apply` on one cluster.
import { owningRelease } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { manifestsAmong } from '../plan/manifests.ts';
import type { Proposal, Step } from '../plan/plan.ts';
import { releaseId } from '../plan/release.ts';
import { verdictsOf } from '../plan/review.ts';
import { describeOwner } from '../plan/written.ts';
import { reportCrd, reportFindings } from '../report/report.ts';
import type { Report, ReportFinding } from '../report/types.ts';
import { manifestPruned } from '../rules/manifest-pruned.ts';
import { type Position, positionInObject, positionOf } from '../sources/positions.ts';
import type { ProposalReview } from './review-proposal.ts';
import { unfinishedChanges } from './unfinished.ts';

export function reportOf({ proposal, steps, reviewing, policyName }: ProposalReview): Report {
  const manifests = new Map(steps.map(({ name, manifest }) => [name, manifest]));
  return {
    findings: verdictsOf(steps).flatMap((verdict) =>
      reportFindings(verdict).map((finding) => ({
        ...finding,
        ...positionFor(finding, verdict.crd, manifests.get(finding.crd), proposal),
      })),
    ),
    crds: steps.map((step) => ({
      ...reportCrd(step.verdict, step.change),
      owner: (step.live && describeOwner(step.live)) ?? null,
      note: [step.note, caveat(proposal, step)].filter(Boolean).join('; ') || undefined,
    })),
    policy: policyName,
    unfinished: unfinishedChanges(
      steps.map(({ verdict }) => verdict),
      reviewing.policy,
    ),
  };
}

/** A pruned field is mended in the object that sets it, and all else in the CRD. */
function positionFor(
  finding: ReportFinding,
  { spec }: Crd,
  manifest: Crd | undefined,
  { objects }: Proposal,
): Position | undefined {
  if (finding.rule !== manifestPruned.id) return manifest && positionOf(manifest, finding);
  const name = finding.evidence?.objects[0]?.split('/').at(-1);
  const object = manifestsAmong(objects).find(
    ({ apiVersion, kind, metadata }) =>
      apiVersion === `${spec.group}/${finding.version}` && kind === spec.names.kind && metadata.name === name,
  );
  return object && positionInObject(object, finding.path ?? '.');
}

function caveat(
  { release, previous, standaloneAre }: Proposal,
  { name, source, live }: Step,
): string | undefined {
  if (source === 'standalone' && !live && !release && standaloneAre === 'created') {
    return 'by helm install or crd-guard apply, not by helm upgrade';
  }
  const isForeign = release && live && owningRelease(live) !== releaseId(release) && !previous.includes(name);
  return source === 'templated' && isForeign ? 'Helm refuses it without --take-ownership' : undefined;
}
