import { RESOURCE_POLICY } from '../../crd/ownership.ts';
import type { Crd } from '../../crd/types.ts';
import { judge, type JudgeOptions } from '../../review/judge.ts';
import { type Judgement, type Verdict, waive } from '../../review/verdict.ts';
import { crdDeleted } from '../../rules/crd-deleted.ts';
import { findInDeletion } from '../../rules/index.ts';
import { isKeptOnUninstall, isKeptOnUpgrade } from '../../sources/rendered.ts';

/**
 * What `helm uninstall` will do with one of a release's CRDs, as warnings: Helm ignores a denial here.
 * `template` is missing for a CRD from `crds/` or a hook.
 */
export async function foretellUninstall(
  live: Crd,
  template: Crd | undefined,
  options: JudgeOptions & { isEnforced: boolean },
): Promise<Verdict> {
  if (!template || isKeptOnUninstall(template)) {
    const why = template
      ? `its manifest has ${RESOURCE_POLICY}`
      : 'Helm never deletes what crds/ or a hook installed';
    const finding = { rule: crdDeleted, summary: `will be kept with its objects, as ${why}` };
    return { crd: live, judgements: [{ finding, action: 'warn' }] };
  }
  const verdict = await judge({ before: live, findings: findInDeletion(live) }, options);
  if (!options.isEnforced) return waive(verdict, { by: 'audit' });
  return { crd: live, judgements: verdict.judgements.map((judgement) => asRefusal(live, judgement)) };
}

function asRefusal(live: Crd, judgement: Judgement): Judgement {
  const { finding, action } = judgement;
  if (action !== 'deny') return judgement;
  const ignored = isKeptOnUpgrade(live) ? ` It does not read ${RESOURCE_POLICY} on a live CRD.` : '';
  return {
    ...judgement,
    action: 'warn',
    finding: {
      ...finding,
      summary: 'will be kept, as the guard refuses to delete it unless paused',
      probe: finding.probe && { ...finding.probe, verb: 'it has' },
      advice: `Helm deletes the rest and reports a failure.${ignored} If the objects should go too, delete them and uninstall again.`,
    },
  };
}
