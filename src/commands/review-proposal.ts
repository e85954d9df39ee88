// What `check` and `apply` share: a proposal, judged on one cluster by that cluster's policy.
import type { FoundGuard } from '../cluster/find-guard.ts';
import { forEachRequest } from '../cluster/live-crds.ts';
import { LiveObjects } from '../cluster/live-objects.ts';
import { owningRelease } from '../crd/ownership.ts';
import type { Crd, User } from '../crd/types.ts';
import { readSchemaHistory } from '../features/schema-history/read.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { crdPath } from '../kube/paths.ts';
import { reviewSelf } from '../kube/self-review.ts';
import { namesIn, planSteps, type Proposal, type Step } from '../plan/plan.ts';
import { type PlanOptions, type ReviewedStep, reviewSteps } from '../plan/review.ts';
import type { Policy } from '../policy/policy.ts';
import { findGuardIfAny, type NamedPolicy, readGuardPolicy } from '../sources/guard-policy.ts';
import { exactForm, rounded } from '../sources/origin.ts';
import type { Proposer, TargetCluster } from '../sources/proposal.ts';
import type { Progress } from '../util/progress.ts';
import { shellWord } from '../util/shell.ts';
import { count } from '../util/text.ts';

export interface CheckOptions {
  /** Without one, the policy of the cluster's guard is used. */
  policy?: NamedPolicy;
  /** Whose exceptions apply, if not the caller's. */
  as?: string;
  asGroup?: string[];
  allObjects?: boolean;
}

export interface ProposalReview {
  proposal: Proposal;
  steps: ReviewedStep[];
  /** The same steps with every integer exact, to be written. */
  exactSteps: Step[];
  reviewing: PlanOptions;
  policyName: string;
  guard: FoundGuard | undefined;
}

export async function reviewProposal(
  target: TargetCluster,
  propose: Proposer,
  options: CheckOptions,
): Promise<ProposalReview> {
  const { client, progress } = target;
  // Before helm runs, whose own account of an unreachable cluster is less clear.
  await client.request('/version').catch(explain);
  const proposal = await propose(target);
  const guard = findGuardIfAny(client);
  const [live, { policy, name: policyName }, recall] = await Promise.all([
    readLive(target, namesIn(proposal)).catch(explain),
    options.policy ?? guard.then((one) => readGuardPolicy(client, one)),
    guard.then((one) => one && readSchemaHistory(client, one.namespace)),
  ]);
  if (!proposal.release) suggestRelease(proposal, live, progress);

  let seen = 0;
  const onPage = ({ metadata }: Crd, size: number): void => {
    progress.update(`Checked ${count(seen, 'object')}; at ${metadata.name}`);
    seen += size;
  };
  const user = assumedUser(options) ?? (await whoAmI(client, policy, progress));
  const reviewing = {
    policy,
    user,
    client,
    recall,
    objects: new LiveObjects(client, { onPage, allObjects: options.allObjects }),
  };
  const { steps, exactSteps } = plan(proposal, live);
  return {
    proposal,
    steps: await reviewSteps(proposal, steps, reviewing),
    exactSteps,
    reviewing,
    policyName,
    guard: await guard,
  };
}

async function readLive({ client, progress }: TargetCluster, names: string[]): Promise<Map<string, Crd>> {
  progress.update(`Reading ${count(names.length, 'CRD')}`);
  const live = new Map<string, Crd>();
  await forEachRequest(names, async (name) => {
    const crd = await client.find<Crd>(crdPath(name), { exact: true });
    if (crd?.spec) live.set(name, rounded(crd));
  });
  return live;
}

/** The rules see integers rounded, as the webhook does. Whether a CRD changes is decided by the exact ones. */
function plan(proposal: Proposal, live: Map<string, Crd>): { steps: Step[]; exactSteps: Step[] } {
  const steps = planSteps(proposal, live);
  const isRounded = steps.some((step) =>
    [step.live, step.manifest].some((crd) => crd && exactForm(crd) !== crd),
  );
  if (!isRounded) return { steps, exactSteps: steps };
  const exact = (crds: ReadonlyMap<string, Crd>): Map<string, Crd> =>
    new Map(Array.from(crds, ([name, crd]) => [name, exactForm(crd)]));
  const { templated, hooks, standalone } = proposal;
  const exactSteps = planSteps(
    { ...proposal, templated: exact(templated), hooks: exact(hooks), standalone: exact(standalone) },
    exact(live),
  );
  return {
    steps: steps.map((step, index) => ({ ...step, change: exactSteps[index]?.change ?? step.change })),
    exactSteps,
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
  // With no Status from the server, the credentials could not be had, and the message says why.
  if (hasStatus(error, 401) && error.details.reason)
    throw new Error('the cluster refused your credentials (Unauthorized). Log in again.');
  if (!hasStatus(error, 403)) throw error;
  throw new Error(
    `no permission to read CRDs: ${error.message}\nAsk for get on customresourcedefinitions, and for list on their objects.`,
  );
}

/** The user of `--as`, in the groups that the API server would add. */
export function assumedUser({ as: username, asGroup = [] }: CheckOptions): User | undefined {
  if (username === undefined && asGroup.length === 0) return undefined;
  const [, namespace] = /^system:serviceaccount:([^:]+):[^:]+$/.exec(username ?? '') ?? [];
  const ofAccount = namespace ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`] : [];
  return { username, groups: [...new Set([...asGroup, ...ofAccount, 'system:authenticated'])] };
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
