import { isEstablished, waitUntilEstablished, writeCrd } from '../plan/install.ts';
import { forEachRequest } from '../cluster/live-crds.ts';
import type { Step } from '../plan/plan.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { count } from '../util/text.ts';
import type { ApplyOptions } from '../cli/apply.ts';
import { EXIT, printReport } from '../cli/output.ts';
import { Progress } from '../cli/progress.ts';
import { check, reportOf } from './check.ts';

/** A webhook or an admission policy said no, which is a verdict and not a failure to run. */
class Refusal extends Error {}

export async function runApply(location: string, options: ApplyOptions): Promise<void> {
  const progress = new Progress();
  try {
    const { client, proposal, steps } = await check(location, options, progress, {
      standaloneAre: 'written',
    });
    const own = steps.filter(({ source }) => source === 'standalone');
    const report = reportOf(
      proposal,
      steps.map((step) =>
        step.source === 'standalone' || step.change === 'unchanged'
          ? step
          : { ...step, note: 'left to Helm' },
      ),
    );
    const finish = (outcome: string): void => {
      progress.clear();
      printReport({ ...report, outcome }, options);
    };
    if (report.findings.some(({ action }) => action === 'deny' || options.failOn === 'warn')) {
      return finish('Nothing was changed.');
    }

    const due = own.filter(({ change }) => change !== 'unchanged');
    try {
      await rehearse(client, own, due, progress);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      for (const line of error.message.split('\n')) progress.note(line);
      finish('The cluster denied a change, so nothing was changed.');
      process.exitCode = EXIT.denied;
      return;
    }
    if (options.dryRun) return finish(`Dry run: ${count(due.length, 'CRD')} would be applied.`);

    await write(client, due, progress);
    const until = Date.now() + options.timeout;
    const unsettled = own.filter(
      ({ change, live }) => change !== 'unchanged' || !live || !isEstablished(live),
    );
    await forEachRequest(unsettled, ({ name }) => {
      progress.update(`Waiting for ${name}`);
      return waitUntilEstablished(client, name, until);
    });
    finish(due.length > 0 ? `Applied ${count(due.length, 'CRD')}.` : 'Nothing to apply.');
  } finally {
    progress.clear();
  }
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
        throw new Refusal(message);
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
