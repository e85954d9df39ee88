import { crdReference } from '../../admission/announcement.ts';
import type { GuardContext } from '../../admission/feature.ts';
import type { Crd } from '../../crd/types.ts';
import { rulingFor } from '../../policy/policy.ts';
import { adviceFor, describeJudgement } from '../../report/describe.ts';
import type { Judgement } from '../../review/verdict.ts';
import { objectsUnlistable } from '../../rules/objects-unlistable.ts';
import type { Finding, Rule } from '../../rules/types.ts';
import type { SeenCrds, Missed } from './ledger.ts';
import type { Problem } from './problems.ts';

/** No policy names it: it reports that no rule was run. */
const CHANGE_UNJUDGED: Rule = { id: 'change-unjudged', kind: 'notice', action: 'warn' };

/** All that a report needs of a CRD, which may be gone. */
type ReportedCrd = { name: string; uid?: string };

/** Turns findings into open problems, and into announcements for the log, Events and the history. */
export class Reporter {
  constructor(
    private readonly context: GuardContext,
    private readonly ledger: SeenCrds,
  ) {}

  isWanted(crd: string, finding: Finding): boolean {
    return (
      rulingFor(this.context.policy, finding, { crd, user: undefined, now: Date.now() }).action !== 'off'
    );
  }

  unlistable(crd: ReportedCrd, finding: Finding): void {
    this.open(crd, 'unlistable', finding, ({ since }) =>
      this.announce(crd, 'ObjectsUnlistable', since, [finding]),
    );
  }

  listable(crd: ReportedCrd): void {
    this.close(crd, 'unlistable', ({ since, version }) => {
      const finding: Finding = { rule: objectsUnlistable, version, message: { key: 'listable-again' } };
      this.announce(crd, 'ObjectsListable', since, [finding], true);
    });
  }

  /** A change that hid no value is told of once. The others stay open. */
  missed(crd: Missed, hidden: Finding | undefined): void {
    const isDeleted = crd.generation === undefined;
    const finding: Finding = {
      rule: CHANGE_UNJUDGED,
      message: { key: isDeleted ? 'deleted-unjudged' : 'changed-unjudged' },
      advice: { key: isDeleted ? 'advise-restore-deleted' : 'advise-scan', crd: crd.name },
    };
    const findings = hidden ? [finding, hidden] : [finding];
    this.announce(crd, 'UnjudgedChange', `${crd.generation}`, findings);
    if (hidden || isDeleted) this.open(crd, 'unjudged', hidden ?? finding, () => {});
  }

  close({ name }: ReportedCrd, kind: Problem['kind'], onDone: (problem: Problem) => void = () => {}): void {
    this.ledger.edit({ crd: name, kind, problem: undefined, onDone });
  }

  private open(
    { name }: ReportedCrd,
    kind: Problem['kind'],
    finding: Finding,
    onDone: (problem: Problem) => void,
  ): void {
    const judgement: Judgement = { finding, action: 'warn' };
    const [message, advice] = [describeJudgement(judgement), adviceFor(judgement)];
    const problem = {
      crd: name,
      kind,
      since: new Date().toISOString(),
      version: finding.version,
      message,
      advice,
    };
    this.ledger.edit({ crd: name, kind, problem, onDone });
  }

  private announce(
    { name, uid }: ReportedCrd,
    reason: string,
    occasion: string,
    findings: Finding[],
    hasEnded = false,
  ): void {
    const judgements = findings.map((finding): Judgement => ({ finding, action: 'warn' }));
    const advice = hasEnded ? [] : judgements.slice(-1).map(adviceFor);
    const message = [...judgements.map(describeJudgement), ...advice].join('. ');
    this.context.log[hasEnded ? 'info' : 'warn']({ crd: name, reason }, message);
    this.context.announce({
      involvedObject: crdReference({ name, uid }),
      reason,
      message,
      identity: `${uid} ${occasion}`,
      verdict: { crd: { metadata: { name, uid } } as Crd, judgements },
      hasEnded,
    });
  }
}
