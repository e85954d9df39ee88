// A token's change waits for its snapshot.
import { presentedTokens, tokensFor } from '../../review/token.ts';
import type { Judgement, Verdict } from '../../review/verdict.ts';
import type { Finding, Rule } from '../../rules/types.ts';
import type { SaveOutcome, ChangeToSave } from './capture/subject.ts';
import { BEYOND_SAVING, waitingNotes } from './wording.ts';

/** No policy can name it: the way past it is a second token. */
const SNAPSHOT_FAILED: Rule = { id: 'snapshot-failed', kind: 'data', action: 'deny' };
const NO_COPY: Finding = { rule: SNAPSHOT_FAILED, message: { key: 'no-copy' } };
const MAX_KEPT_TOKENS = 8;

/** Whether the user has chosen to go on without a copy. */
export function declinesCopy({ definitions: { crd, after } }: ChangeToSave): boolean {
  const tokens: string[] = tokensFor(crd, [NO_COPY], Date.now());
  return presentedTokens(crd, after).some((token) => tokens.includes(token));
}

/** The verdict as it would be with no token. */
export function withoutToken(verdict: Verdict): Verdict {
  const judgements = verdict.judgements.map((judgement): Judgement =>
    judgement.waiver?.by === 'token' ? { ...judgement, action: 'deny', waiver: undefined } : judgement,
  );
  return { ...verdict, judgements };
}

/** A denial whose objects cannot be listed at all. Its token alone would only lead to a second denial. */
export function isBeyondSaving({ token, judgements }: Verdict): boolean {
  const isUnlistable = ({ action, evidence }: Judgement): boolean =>
    action === 'deny' && evidence?.checked === 0 && evidence.blind?.kind === 'list-failed';
  return token !== undefined && judgements.some(isUnlistable);
}

/** Such a change is often the repair, so one command lets it through, and the denial says what that means. */
export function withNoCopyToken(verdict: Verdict): Verdict {
  const token = `${verdict.token},${tokensFor(verdict.crd, [NO_COPY], Date.now())[0]}`;
  return { ...verdict, token, notes: [...(verdict.notes ?? []), BEYOND_SAVING] };
}

export function heldBack(
  verdict: Verdict,
  { definitions: { crd, after } }: ChangeToSave,
  outcome: SaveOutcome,
): Verdict {
  const finding: Finding = {
    rule: SNAPSHOT_FAILED,
    message:
      outcome.progress === undefined
        ? { key: 'not-saved', reason: outcome.failure?.reason ?? '' }
        : { key: 'still-saving', listed: outcome.progress },
    advice: { key: 'advise-retry-save' },
  };
  const presented = new Set(presentedTokens(crd, after).filter((token) => /^[0-9a-f]{12}$/.test(token)));
  const tokens = [...[...presented].slice(-MAX_KEPT_TOKENS), tokensFor(crd, [NO_COPY], Date.now())[0]];
  // The first judgement says whether this is a deletion, and a long list of them is cut at its end.
  const [first, ...others] = withoutToken(verdict).judgements;
  const judgements: Judgement[] = [...(first ? [first] : []), { finding, action: 'deny' }, ...others];
  return { ...verdict, judgements, notes: [...(verdict.notes ?? []), ...waitingNotes(crd, outcome, tokens)] };
}
