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

/** Equal for two readings of one pause. */
export function pauseKey({ crd, until, reason, allowDeletion }: Pause): string {
  return JSON.stringify([crd, until, reason, allowDeletion]);
}
