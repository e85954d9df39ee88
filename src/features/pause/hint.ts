import type { Decision } from '../../admission/feature.ts';
import { denials, isDenied, isUnfinished, type Verdict } from '../../review/verdict.ts';
import { isDeletion } from '../../rules/crd-deleted.ts';
import { shellWord } from '../../util/shell.ts';
import { clip } from '../../util/text.ts';

const MAX_GLOBS = 3;

/** The last line of a denial: the narrowest pause that is likely to cover the rest of the operator's CRDs. */
export function pauseHint({ request, verdicts }: Decision): string | undefined {
  const denied = verdicts.filter(isDenied);
  if (!isPauseAWayOut(denied, request.subResource)) return undefined;
  const groups = [...new Set(denied.map(({ crd }) => clip(crd.spec.group, 253)))];
  const globs = groups.length > MAX_GLOBS ? [] : groups.map((group) => ` --crd ${shellWord(`*.${group}`)}`);
  const deletes = denied.flatMap(denials).some(({ finding }) => isDeletion(finding));
  const lead =
    denied.length > 1 ? 'Or audit them for a while' : 'If many CRDs change, audit them for a while';
  const caveat = deletes ? ' (deletions stay denied without --allow-deletion)' : '';
  return `${lead}${caveat}: crd-guard pause --for 1h${globs.join('')} --reason TEXT`;
}

/**
 * A rollback or an apply of many CRDs arrives as one review for each, so any denied update may be one of many.
 * A single deletion is not covered by a plain pause, and a trim of stored versions calls for a migration.
 */
function isPauseAWayOut(denied: Verdict[], subResource: string | undefined): boolean {
  // A retry is all that it takes.
  if (denied.flatMap(denials).every(isUnfinished)) return false;
  if (denied.length > 1) return true;
  return !subResource && denied.flatMap(denials).some(({ finding }) => !isDeletion(finding));
}
