import { forEachRequest } from '../cluster/live-crds.ts';
import { applyPause, isInForce } from '../features/pause/effect.ts';
import { PauseStore } from '../features/pause/store.ts';
import { saveBeforeLoss } from '../features/snapshots/save-before-loss.ts';
import { needsSnapshot } from '../features/snapshots/subjects.ts';
import type { KubeClient } from '../kube/client.ts';
import { impersonation } from '../kube/credentials.ts';
import { hasStatus, ifAllowed } from '../kube/errors.ts';
import { isEstablished, waitUntilEstablished, writeCrd } from '../plan/install.ts';
import type { Step } from '../plan/plan.ts';
import type { ReviewedStep } from '../plan/review.ts';
import { type FailOn, resultOf } from '../report/fails.ts';
import type { Report } from '../report/types.ts';
import { isDenied, type Verdict } from '../review/verdict.ts';
import { exactForm } from '../sources/origin.ts';
import { type ProposalSource, type Proposer, type TargetCluster, withProposer } from '../sources/proposal.ts';
import type { Progress } from '../util/progress.ts';
import { count } from '../util/text.ts';
import { onContext } from './fleet.ts';
import { reportOf } from './proposal-report.ts';
import { assumedUser, type CheckOptions, type ProposalReview, reviewProposal } from './review-proposal.ts';

/** A webhook or an admission policy said no, which is a verdict and not a failure to run. */
class DeniedByCluster extends Error {}

export interface ApplyOptions extends CheckOptions {
  failOn: FailOn;
  dryRun?: boolean;
  /** How long to wait until the CRDs are established, in milliseconds. */
  timeout: number;
}

export interface ApplyResult {
  report: Report;
  /** The cluster refused a change that the report may have passed. */
  isDeniedByCluster?: boolean;
}

/** Checks, and writes the CRDs that Helm does not unless the check fails. */
export async function apply(
  target: TargetCluster,
  source: ProposalSource,
  options: ApplyOptions,
): Promise<ApplyResult> {
  const { progress } = target;
  const client = writerFor(target.client, options);
  const { review, report } = await withProposer(source, progress, async (propose) => {
    const asWritten: Proposer = async (one) => ({ ...(await propose(one)), standaloneAre: 'written' });
    const checked = await reviewProposal(target, asWritten, options);
    const steps = (await withPauses(target, checked)).map((step) =>
      step.source === 'standalone' || step.change === 'unchanged' ? step : { ...step, note: 'left to Helm' },
    );
    const eased = { ...checked, steps };
    return { review: eased, report: onContext(reportOf(eased), target.context) };
  });
  const finish = (outcome: string): ApplyResult => ({ report: { ...report, outcome } });
  if (resultOf(report, options.failOn) !== 'passed') return finish('Nothing was changed.');

  const own = review.exactSteps.filter((step) => step.source === 'standalone');
  const due = own.filter(({ change }) => change !== 'unchanged');
  try {
    await rehearse(client, own, due, progress);
  } catch (error) {
    if (!(error instanceof DeniedByCluster)) throw error;
    for (const line of error.message.split('\n')) progress.note(line);
    return { ...finish('The cluster denied a change, so nothing was changed.'), isDeniedByCluster: true };
  }
  if (options.dryRun) return finish(`Dry run: ${count(due.length, 'CRD')} would be applied.`);

  for (const { name, live, after, verdict } of review.steps) {
    if (!live || !due.some((step) => step.name === name) || !mustSave(verdict, progress)) continue;
    const definitions = { crd: exactForm(live), after };
    const { restore } = await saveBeforeLoss(target.client, definitions, { cause: 'apply', progress });
    report.crds = report.crds.map((crd) => (crd.name === name ? { ...crd, restore } : crd));
  }
  await write(client, due, progress);
  const until = Date.now() + options.timeout;
  const unsettled = own.filter(({ change, live }) => change !== 'unchanged' || !live || !isEstablished(live));
  await forEachRequest(unsettled, ({ name }) => {
    progress.update(`Waiting for ${name}`);
    return waitUntilEstablished(target.client, name, until);
  });
  return finish(due.length > 0 ? `Applied ${count(due.length, 'CRD')}.` : 'Nothing to apply.');
}

/** Whoever's exceptions eased the check must be the one who writes. */
function writerFor(client: KubeClient, options: CheckOptions): KubeClient {
  const user = assumedUser(options);
  if (!user) return client;
  if (!user.username) throw new Error('to apply as a group, name a user with --as too');
  // Without groups, the API server adds the usual ones, and asks for no right to assume them.
  return client.withHeaders(
    impersonation({ as: user.username, 'as-groups': options.asGroup && user.groups }),
  );
}

/** A pause eases `apply`, which writes now, and never `check`, whose change may come after it. */
async function withPauses(
  { client }: TargetCluster,
  { steps, guard }: ProposalReview,
): Promise<ReviewedStep[]> {
  if (!guard || !steps.some(({ verdict }) => isDenied(verdict))) return steps;
  const stored = await ifAllowed(new PauseStore(client, guard.namespace).read());
  const pauses = [...(stored?.pauses.values() ?? [])].filter((pause) => isInForce(pause, Date.now()));
  return steps.map((step) => {
    const verdict = pauses.reduce(applyPause, step.verdict);
    return { ...step, verdict: isDenied(verdict) ? verdict : { ...verdict, token: undefined } };
  });
}

/** What cannot be read cannot be saved, and the change may be its repair. */
function mustSave(verdict: Verdict, progress: Progress): boolean {
  if (!needsSnapshot(verdict)) return false;
  const evidences = (verdict.examined ?? []).flatMap(({ evidence }) => evidence ?? []);
  const blind = evidences.find((evidence) => evidence.blind)?.blind;
  if (!blind || evidences.some(({ affected }) => affected > 0)) return true;
  progress.note(`The objects of ${verdict.crd.metadata.name} are not saved first: ${blind.reason}.`);
  return false;
}

/** Tries every change on the API server first, so that a CRD that it refuses does not leave the rest applied. */
async function rehearse(client: KubeClient, own: Step[], due: Step[], progress: Progress): Promise<void> {
  const leaving = own.find(({ live }) => live?.metadata.deletionTimestamp);
  if (leaving)
    throw new Error(`${leaving.name} is being deleted. Nothing was changed; apply again once it is gone.`);
  await forEachRequest(due, async (step) => {
    progress.update(`Trying ${step.name}`);
    try {
      const warnings = await writeCrd(client, step, true);
      // The guard's own warnings repeat the report.
      for (const warning of warnings)
        if (!warning.startsWith('crd-guard: ')) progress.note(`Warning: ${warning}`);
    } catch (error) {
      const message = `${step.name}: ${(error as Error).message}`;
      if (/(admission webhook|ValidatingAdmissionPolicy) .* denied (the )?request/.test(message)) {
        throw new DeniedByCluster(message);
      }
      const next = hasStatus(error, 403) ? ' Ask for create and patch on customresourcedefinitions.' : '';
      throw new Error(`${message}\nNothing was changed.${next}`);
    }
  });
}

async function write(client: KubeClient, due: Step[], progress: Progress): Promise<void> {
  let written = 0;
  await forEachRequest(due, async (step) => {
    progress.update(`Applying ${step.name} (${written} of ${due.length} done)`);
    await writeCrd(client, step, false).catch((error: Error) => {
      throw new Error(`${step.name}: ${error.message}`);
    });
    written++;
  }).catch((error: Error) => {
    throw new Error(
      `${error.message}\n${written} of ${count(due.length, 'CRD')} applied. Run the command again for the rest.`,
    );
  });
}
