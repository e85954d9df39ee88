import type { Proposal } from '../plan/plan.ts';
import { mergeVerdicts, type PlanOptions, type ReviewedStep, reviewUpdate } from '../plan/review.ts';
import type { Report } from '../report/types.ts';
import type { Judgement } from '../review/verdict.ts';
import { type ProposalSource, type Proposer, withProposer } from '../sources/proposal.ts';
import { type FleetOptions, onClusters } from './fleet.ts';
import { reportOf } from './proposal-report.ts';
import { type CheckOptions, reviewProposal } from './review-proposal.ts';

export function checkLocation(source: ProposalSource, options: CheckOptions & FleetOptions): Promise<Report> {
  return withProposer(source, options.progress, (propose) => check(propose, options));
}

/** What would happen to each CRD, and what the webhook would answer. It changes nothing. */
export function check(propose: Proposer, options: CheckOptions & FleetOptions): Promise<Report> {
  return onClusters(options, async (target) => {
    const review = await reviewProposal(target, propose, options);
    const { proposal, steps, reviewing } = review;
    const withStale = await Promise.all(steps.map((step) => withStaleUpdate(proposal, step, reviewing)));
    return reportOf({ ...review, steps: withStale });
  });
}

/**
 * Adds what writing a stale CRD would do. The named release will not write it, so there these only warn.
 * With no release named, Helm 4's install, Argo CD or `crd-guard apply` may be next, and they count in full.
 */
async function withStaleUpdate(
  proposal: Proposal,
  step: ReviewedStep,
  reviewing: PlanOptions,
): Promise<ReviewedStep> {
  const { change, live, after } = step;
  if (change !== 'leave stale' || !live || !after) return step;
  const update = await reviewUpdate(proposal, live, after, reviewing);
  const asForecast = ({ finding, action, ...rest }: Judgement): Judgement => {
    const message = { key: 'if-applied', isDenied: action === 'deny', finding: finding.message } as const;
    return { ...rest, action: 'warn', finding: { ...finding, message } };
  };
  const added = proposal.release ? { crd: live, judgements: update.judgements.map(asForecast) } : update;
  return { ...step, verdict: mergeVerdicts(added, step.verdict) };
}
