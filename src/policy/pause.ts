import type { Finding } from '../rules/types.ts';
import { matchesGlob } from '../util/glob.ts';

/** A span of time in which some CRDs are audited instead of enforced. */
export interface Pause {
  /** A glob of CRD names. */
  crd: string;
  /** RFC 3339, in UTC. */
  until: string;
  reason: string;
  /** As its writer states it. The API server's audit log has the proof. */
  user?: string;
  allowDeletion: boolean;
}

export function isInForce({ until }: Pause, now: number): boolean {
  return now < Date.parse(until);
}

export function excuses(pause: Pause, crd: string, finding: Finding): boolean {
  return matchesGlob(pause.crd, crd) && (pause.allowDeletion || !isDeletion(finding));
}

export function isDeletion({ rule }: Finding): boolean {
  return rule.id === 'crd-deleted';
}

/** Equal for two readings of one pause. */
export function pauseKey({ crd, until, reason, allowDeletion }: Pause): string {
  return JSON.stringify([crd, until, reason, allowDeletion]);
}
