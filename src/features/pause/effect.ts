import type { Pause } from '../../policy/pause.ts';
import { type Verdict, waive } from '../../review/verdict.ts';
import { isDeletion } from '../../rules/crd-deleted.ts';
import { matchesGlob } from '../../util/glob.ts';

export function isInForce({ until }: Pause, now: number): boolean {
  return now < Date.parse(until);
}

/** Turns the denials that a pause covers into warnings. */
export function applyPause(verdict: Verdict, { crd, reason, allowDeletion }: Pause): Verdict {
  if (!matchesGlob(crd, verdict.crd.metadata.name)) return verdict;
  return waive(verdict, { by: 'pause', reason }, ({ finding }) => allowDeletion || !isDeletion(finding));
}
