import { isDeletion, type Pause } from '../policy/pause.ts';
import { denials, type Verdict } from '../review/verdict.ts';
import { shellWord } from '../rules/shared/commands.ts';
import { clip, plain } from '../util/text.ts';

const MAX_GLOBS = 3;

/** `2030-01-31T12:00:00Z` */
export function toSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

/** `*.keda.sh until 2030-01-31T12:00:00Z, by alice: rolling back` */
export function describePause({ crd, until, user, reason, allowDeletion }: Pause): string {
  const scope = (crd === '*' ? 'all CRDs' : crd) + (allowDeletion ? ', deletions too,' : '');
  return plain(`${scope} until ${toSeconds(until)}${user ? `, by ${user}` : ''}${reason && `: ${reason}`}`);
}

/** The last line of a denial: the narrowest pause that is likely to cover the rest of the operator's CRDs. */
export function pauseHint(denied: Verdict[]): string {
  const groups = [...new Set(denied.map(({ crd }) => clip(crd.spec.group, 253)))];
  const globs = groups.length > MAX_GLOBS ? [] : groups.map((group) => ` --crd ${shellWord(`*.${group}`)}`);
  const deletes = denied.flatMap(denials).some(({ finding }) => isDeletion(finding));
  const lead =
    denied.length > 1 ? 'Or audit them for a while' : 'If many CRDs change, audit them for a while';
  const caveat = deletes ? ' (deletions stay denied without --allow-deletion)' : '';
  return `${lead}${caveat}: crd-guard pause --for 1h${globs.join('')} --reason TEXT`;
}
