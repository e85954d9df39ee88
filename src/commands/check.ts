import { readLiveCrds } from '../cluster/live-crds.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import { owningRelease } from '../crd/ownership.ts';
import type { Crd, User } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { reviewSelf } from '../kube/self-review.ts';
import { namesIn, planSteps, type Proposal, type Step } from '../plan/plan.ts';
import { releaseId } from '../plan/release.ts';
import { mergeVerdicts, type ReviewedStep, reviewSteps, verdictsOf } from '../plan/review.ts';
import { describeOwner } from '../plan/written.ts';
import type { Policy } from '../policy/policy.ts';
import { reportCrd, reportFindings } from '../report/report.ts';
import type { Report } from '../report/types.ts';
import { reviewChange, type ReviewOptions } from '../review/review-change.ts';
import type { Judgement } from '../review/verdict.ts';
import { type ProposalSource, readProposal } from '../sources/proposal.ts';
import type { Progress } from '../util/progress.ts';
import { shellWord } from '../util/shell.ts';
import { count } from '../util/text.ts';

export interface CheckOptions {
  policy: Policy;
  progress: Progress;
}

/** What would happen to each CRD, and what the webhook would answer. It changes nothing. */
export async function check(
  client: KubeClient,
  source: ProposalSource | Proposal,
  options: CheckOptions,
): Promise<Report> {
  const proposal = await loadProposal(client, source, options.progress);
  const { steps, reviewing } = await reviewProposal(client, proposal, options);
  return reportOf(
    proposal,
    await Promise.all(steps.map((step) => withStaleUpdate(proposal, step, reviewing))),
  );
}

export async function loadProposal(
  client: KubeClient,
  source: ProposalSource | Proposal,
  progress: Progress,
): Promise<Proposal> {
  if (!('location' in source)) return source;
  // Before helm runs, whose own account of an unreachable cluster is less clear.
  await client.request('/version').catch(explain);
  return readProposal(source, client, progress);
}

export async function reviewProposal(
  client: KubeClient,
  proposal: Proposal,
  { policy, progress }: CheckOptions,
): Promise<{ steps: ReviewedStep[]; reviewing: ReviewOptions }> {
  const names = namesIn(proposal);
  progress.update(`Reading ${count(names.length, 'CRD')}`);
  const live = await readLiveCrds(client, names).catch(explain);
  if (!proposal.release) suggestRelease(proposal, live, progress);
  let seen = 0;
  const onPage = ({ metadata }: Crd, size: number): void => {
    progress.update(`Checked ${count(seen, 'object')}; at ${metadata.name}`);
    seen += size;
  };
  const reviewing = {
    policy,
    user: await whoAmI(client, policy, progress),
    objects: new LiveObjects(client, { onPage }),
  };
  return { reviewing, steps: await reviewSteps(proposal, planSteps(proposal, live), reviewing) };
}

function suggestRelease({ templated }: Proposal, live: Map<string, Crd>, progress: Progress): void {
  const owners = [...live].flatMap(([name, crd]) => (templated.has(name) && owningRelease(crd)) || []);
  for (const owner of new Set(owners)) {
    const [namespace = '', name = ''] = owner.split('/').map(shellWord);
    progress.note(
      `Release ${owner} has some of these CRDs. To use its values and see what an upgrade deletes, add --release ${name} -n ${namespace}`,
    );
  }
}

function explain(error: Error): never {
  if (hasStatus(error, 401))
    throw new Error('the cluster refused your credentials (Unauthorized). Log in again.');
  if (!hasStatus(error, 403)) throw error;
  throw new Error(
    `no permission to read CRDs: ${error.message}\nAsk for get on customresourcedefinitions, and for list on their objects.`,
  );
}

/** Exceptions for a user or a group apply to the caller, as they would in the webhook. */
async function whoAmI(
  client: KubeClient,
  { exceptions }: Policy,
  progress: Progress,
): Promise<User | undefined> {
  if (exceptions.every(({ user, group }) => user === undefined && group === undefined)) return undefined;
  const { user } = await reviewSelf(client);
  if (!user)
    progress.note('Exceptions for users and groups do not apply: the cluster does not say who you are.');
  return user;
}

/**
 * Adds what writing a stale CRD would do. The named release will not write it, so there these only warn.
 * With no release named, Helm 4's install, Argo CD or `crd-guard apply` may be next, and they count in full.
 */
async function withStaleUpdate(
  proposal: Proposal,
  step: ReviewedStep,
  reviewing: ReviewOptions,
): Promise<ReviewedStep> {
  const { change, live, after } = step;
  if (change !== 'leave stale' || !live || !after) return step;
  const update = await reviewChange({ type: 'update', before: live, after }, reviewing);
  const asForecast = ({ finding, action, ...rest }: Judgement): Judgement => {
    const message = { key: 'if-applied', isDenied: action === 'deny', finding: finding.message } as const;
    return { ...rest, action: 'warn', finding: { ...finding, message } };
  };
  const added = proposal.release ? { crd: live, judgements: update.judgements.map(asForecast) } : update;
  return { ...step, verdict: mergeVerdicts(added, step.verdict) };
}

export function reportOf(proposal: Proposal, steps: ReviewedStep[]): Report {
  return {
    findings: verdictsOf(steps).flatMap(reportFindings),
    crds: steps.map((step) => ({
      ...reportCrd(step.verdict, step.change),
      owner: (step.live && describeOwner(step.live)) ?? null,
      note: [step.note, caveat(proposal, step)].filter(Boolean).join('; ') || undefined,
    })),
  };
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
