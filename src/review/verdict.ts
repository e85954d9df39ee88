import type { Crd } from '../crd/types.ts';
import type { Finding } from '../rules/types.ts';
import type { Evidence } from './inspector.ts';

/** What turned a denial into a warning. */
export interface Waiver {
  by: 'exception' | 'token' | 'pause' | 'audit' | 'adoption';
  /** For an adoption, the namespace of the release. */
  reason?: string;
}

export interface Judgement {
  finding: Finding;
  action: 'deny' | 'warn';
  evidence?: Evidence;
  waiver?: Waiver;
  /** The policy denies it whatever the objects show. */
  isOutright?: boolean;
  /** A later request brings this finding again, so unless this one is denied it is not shown or recorded here. */
  isPreview?: boolean;
  /** A preview that gets a line in the reply, though no record. */
  isShown?: boolean;
}

export interface Verdict {
  /** The CRD as it is now, before the change. */
  crd: Crd;
  /** The CRD after an update. */
  after?: Crd;
  /** Every finding, also those that the policy turns off and those that the objects cleared. */
  examined?: Pick<Judgement, 'finding' | 'evidence'>[];
  /** Most harmful first. Empty for a safe change. */
  judgements: Judgement[];
  /** Set when a look at the objects found none. */
  hasNoObjects?: boolean;
  /** Lets the denied findings through, once. */
  token?: string;
  /** The id of the snapshot that holds what this change may lose. */
  snapshot?: string;
  /** Lines that a feature has worded for the reply and the Event. */
  notes?: string[];
  /** A later request gives the same notes to the same user, so this reply leaves them out. */
  areNotesRepeated?: boolean;
}

export function denials({ judgements }: Verdict): Judgement[] {
  return judgements.filter(({ action }) => action === 'deny');
}

export function isDenied({ judgements }: Verdict): boolean {
  return judgements.some(({ action }) => action === 'deny');
}

/** What is worth a record: of a request that goes ahead, not what a later request brings again. */
export function withoutPreviews(verdicts: Verdict[]): Verdict[] {
  if (verdicts.some(isDenied)) return verdicts;
  return verdicts.map((verdict) => {
    if (!verdict.judgements.some(({ isPreview }) => isPreview)) return verdict;
    const judgements = verdict.judgements.filter(({ isPreview }) => !isPreview);
    const rest = { ...verdict, judgements, examined: undefined };
    return isPreviewOfUpdate(verdict) ? { ...rest, snapshot: undefined, notes: undefined } : rest;
  });
}

/** The update itself will tell of its snapshot. A deletion may not get that far, once hooks have taken its objects. */
export function isPreviewOfUpdate({ after, judgements }: Verdict): boolean {
  return after !== undefined && judgements.some(({ isPreview }) => isPreview);
}

/** Whether its action depends on objects that the guard is still reading. */
export function isUnfinished({ evidence, isOutright }: Judgement): boolean {
  return !isOutright && evidence?.blind?.retryInSeconds !== undefined && evidence.affected === 0;
}

/** Whether enforce mode would have denied this. */
export function wouldDeny({ waiver }: Judgement): boolean {
  return waiver?.by === 'audit' || waiver?.by === 'pause';
}

/** Turns denials into warnings, all of them or those that `applies` picks. */
export function waive(
  verdict: Verdict,
  waiver: Waiver,
  applies = (_judgement: Judgement): boolean => true,
): Verdict {
  const judgements = verdict.judgements.map((judgement): Judgement =>
    judgement.action === 'deny' && applies(judgement) ? { ...judgement, action: 'warn', waiver } : judgement,
  );
  return { ...verdict, judgements };
}
