import type { Judgement, Verdict } from '../../review/verdict.ts';
import { crdName } from '../describe.ts';
import { condense } from './condense.ts';

const BUDGET = 1000;

/** The picked findings in one bounded line, for an audit annotation or an Event. */
export function digest(verdicts: Verdict[], pick: (judgement: Judgement) => boolean): string {
  const entries = verdicts.flatMap((verdict) =>
    verdict.judgements.filter(pick).map((judgement) => ({ prefix: `${crdName(verdict)}: `, judgement })),
  );
  return condense(entries, BUDGET).join(' | ');
}
