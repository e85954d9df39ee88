// A command that could not look has not shown that all is well.
import type { Policy } from '../policy/policy.ts';
import type { Report } from '../report/types.ts';
import type { Evidence } from '../review/inspector.ts';
import type { Judgement, Verdict } from '../review/verdict.ts';

/** The CRD's own state hides its objects from the webhook too. That is a finding, and a repair must pass. */
function isCrdsOwnFault({ kind, reason }: NonNullable<Evidence['blind']>): boolean {
  return kind === 'not-served' || /conversion webhook|no longer has/.test(reason);
}

/** The CRDs with a finding that `matters`, and whose objects this run failed to read. */
export function unfinishedIn(
  verdicts: Verdict[],
  matters: (examined: Pick<Judgement, 'finding' | 'evidence'>, verdict: Verdict) => boolean,
): Report['unfinished'] {
  const unfinished = verdicts.flatMap((verdict) => {
    const blind = [...verdict.judgements, ...(verdict.examined ?? [])].find(
      (one) => one.evidence?.blind && !isCrdsOwnFault(one.evidence.blind) && matters(one, verdict),
    )?.evidence?.blind;
    return blind ? [{ crd: verdict.crd.metadata.name, cause: blind.reason }] : [];
  });
  return unfinished.length > 0 ? unfinished : undefined;
}

/**
 * For a change. An account that may not list objects can still get a verdict, so long as they could not have
 * made it a denial.
 */
export function unfinishedChanges(verdicts: Verdict[], policy: Policy): Report['unfinished'] {
  return unfinishedIn(verdicts, ({ finding, evidence }, { judgements }) => {
    if (evidence?.blind?.kind !== 'forbidden') return true;
    const judgement = judgements.find((one) => one.evidence === evidence);
    const isSettled = judgement?.action === 'deny' || judgement?.waiver !== undefined;
    return !isSettled && (policy.rules[finding.rule.id] ?? finding.rule.action) !== 'warn';
  });
}
