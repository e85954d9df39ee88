import { forEachRequest } from '../cluster/live-crds.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { isEstablished, waitUntilEstablished, writeCrd } from '../plan/install.ts';
import type { Proposal, Step } from '../plan/plan.ts';
import { type FailOn, fails } from '../report/fails.ts';
import type { Report } from '../report/types.ts';
import type { ProposalSource } from '../sources/proposal.ts';
import type { Progress } from '../util/progress.ts';
import { count } from '../util/text.ts';
import { type CheckOptions, loadProposal, reportOf, reviewProposal } from './check.ts';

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
  client: KubeClient,
  source: ProposalSource,
  options: ApplyOptions,
): Promise<ApplyResult> {
  const { progress } = options;
  const proposal: Proposal = { ...(await loadProposal(client, source, progress)), standaloneAre: 'written' };
  const { steps } = await reviewProposal(client, proposal, options);
  const own = steps.filter((step) => step.source === 'standalone');
  const report = reportOf(
    proposal,
    steps.map((step) =>
      own.includes(step) || step.change === 'unchanged' ? step : { ...step, note: 'left to Helm' },
    ),
  );
  const finish = (outcome: string): ApplyResult => ({ report: { ...report, outcome } });
  if (fails(report, options.failOn)) return finish('Nothing was changed.');

  const due = own.filter(({ change }) => change !== 'unchanged');
  try {
    await rehearse(client, own, due, progress);
  } catch (error) {
    if (!(error instanceof DeniedByCluster)) throw error;
    for (const line of error.message.split('\n')) progress.note(line);
    return { ...finish('The cluster denied a change, so nothing was changed.'), isDeniedByCluster: true };
  }
  if (options.dryRun) return finish(`Dry run: ${count(due.length, 'CRD')} would be applied.`);

  await write(client, due, progress);
  const until = Date.now() + options.timeout;
  const unsettled = own.filter(({ change, live }) => change !== 'unchanged' || !live || !isEstablished(live));
  await forEachRequest(unsettled, ({ name }) => {
    progress.update(`Waiting for ${name}`);
    return waitUntilEstablished(client, name, until);
  });
  return finish(due.length > 0 ? `Applied ${count(due.length, 'CRD')}.` : 'Nothing to apply.');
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
