import type { Crd } from '../../crd/types.ts';
import { reviewChange, type ReviewOptions } from '../../review/review-change.ts';
import { type Judgement, type Verdict, waive } from '../../review/verdict.ts';
import { crdDeleted } from '../../rules/crd-deleted.ts';
import type { Finding } from '../../rules/types.ts';
import { isKeptOnUninstall, isKeptOnUpgrade } from '../../plan/marks.ts';

/**
 * What `helm uninstall` will do with one of a release's CRDs, as warnings: Helm ignores a denial here.
 * `template` is missing for a CRD from `crds/` or a hook.
 */
export async function warnOfUninstall(
  live: Crd,
  template: Crd | undefined,
  options: ReviewOptions & { isEnforced: boolean },
): Promise<Verdict> {
  if (!template || isKeptOnUninstall(template)) {
    const finding: Finding = {
      rule: crdDeleted,
      message: { key: 'kept-by-helm', isTemplate: Boolean(template) },
    };
    return { crd: live, judgements: [{ finding, action: 'warn' }] };
  }
  const verdict = await reviewChange({ type: 'deletion', before: live }, options);
  if (!options.isEnforced) return waive(verdict, { by: 'audit' });
  return { ...verdict, judgements: verdict.judgements.map((judgement) => asKept(live, judgement)) };
}

function asKept(live: Crd, judgement: Judgement): Judgement {
  const { finding, action } = judgement;
  if (action !== 'deny') return judgement;
  return {
    ...judgement,
    action: 'warn',
    finding: {
      ...finding,
      message: { key: 'kept-by-guard' },
      probe: finding.probe && { ...finding.probe, harm: 'kept' },
      advice: { key: 'advise-after-uninstall', hasLivePolicy: isKeptOnUpgrade(live) },
    },
  };
}
