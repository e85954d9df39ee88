import { owningRelease } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { readLiveCrds } from '../cluster/live-crds.ts';
import { namesIn, planSteps, type Proposal, type Step } from '../plan/plan.ts';
import { releaseId } from '../plan/release.ts';
import { join, type ReviewedStep, reviewSteps, verdictsOf } from '../plan/review.ts';
import { describeOwner } from '../plan/written.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import { reviewSelf } from '../kube/self-review.ts';
import type { Policy, User } from '../policy/policy.ts';
import { type Report, reportCrd, reportFindings } from '../report/report.ts';
import { count } from '../util/text.ts';
import { judge, type JudgeOptions } from '../review/judge.ts';
import type { ObjectSource } from '../review/objects.ts';
import type { Judgement } from '../review/verdict.ts';
import { findInUpdate } from '../rules/index.ts';
import { shellWord } from '../rules/shared/commands.ts';
import type { CheckOptions } from '../cli/check.ts';
import { connect } from '../cli/cluster.ts';
import { loadPolicy } from '../cli/options.ts';
import { printReport } from '../cli/output.ts';
import { Progress } from '../cli/progress.ts';
import { readProposal } from '../sources/proposal.ts';

export interface Checked {
  client: KubeClient;
  proposal: Proposal;
  steps: ReviewedStep[];
  judging: JudgeOptions;
}

export async function runCheck(location: string, options: CheckOptions): Promise<void> {
  const progress = new Progress();
  try {
    const { proposal, steps, judging } = await check(location, options, progress);
    const judged = await Promise.all(steps.map((step) => withStaleUpdate(proposal, step, judging)));
    progress.clear();
    printReport(reportOf(proposal, judged), options);
  } finally {
    progress.clear();
  }
}

/** `overrides` lets `apply` say that it writes what Helm would leave alone. */
export async function check(
  location: string,
  options: CheckOptions,
  progress: Progress,
  overrides: Partial<Proposal> = {},
): Promise<Checked> {
  const policy = await loadPolicy(options);
  const client = connect(options);
  // Before helm runs, whose own account of an unreachable cluster is less clear.
  await client.request('/version').catch(explain);
  const proposal = { ...(await readProposal(location, options, client, progress)), ...overrides };
  const names = namesIn(proposal);
  progress.update(`Reading ${count(names.length, 'CRD')}`);
  const live = await readLiveCrds(client, names).catch(explain);
  if (!proposal.release) suggestRelease(proposal, live, progress);
  const judging = {
    policy,
    user: await whoAmI(client, policy, progress),
    objects: counted(client, progress),
  };
  return {
    client,
    proposal,
    judging,
    steps: await reviewSteps(proposal, planSteps(proposal, live), judging),
  };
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

function counted(client: KubeClient, progress: Progress): ObjectSource {
  const objects = new LiveObjects(client);
  let seen = 0;
  return {
    async *pages(crd, query) {
      for await (const page of objects.pages(crd, query)) {
        progress.update(`Checked ${count(seen, 'object')}; at ${crd.metadata.name}`);
        seen += page.items.length;
        yield page;
      }
    },
  };
}

/**
 * Adds what writing a stale CRD would do. The named release will not write it, so there these only warn.
 * With no release named, Helm 4's install, Argo CD or `crd-guard apply` may be next, and they count in full.
 */
async function withStaleUpdate(
  proposal: Proposal,
  step: ReviewedStep,
  judging: JudgeOptions,
): Promise<ReviewedStep> {
  const { change, live, after } = step;
  if (change !== 'leave stale' || !live || !after) return step;
  const update = await judge({ before: live, after, findings: findInUpdate(live, after) }, judging);
  const asForecast = ({ finding, action, ...rest }: Judgement): Judgement => {
    const lead = action === 'deny' ? 'applying crds/ would be denied' : 'if crds/ is applied';
    return { ...rest, action: 'warn', finding: { ...finding, summary: `${lead}: ${finding.summary}` } };
  };
  const added = proposal.release ? { crd: live, judgements: update.judgements.map(asForecast) } : update;
  return { ...step, verdict: join(added, step.verdict) };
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
