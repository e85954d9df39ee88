import type { Pause } from '../policy/pause.ts';
import type { Verdict } from '../review/verdict.ts';

/** Something that happened outside a review. It becomes an Event, and the history keeps a `verdict` or `pause`. */
export interface Announcement {
  /** A cluster-scoped object. `kubectl describe` finds its Events by the uid. */
  involvedObject: { apiVersion: string; kind: string; name: string; uid?: string };
  /** The Event's reason, such as `Paused`. */
  reason: string;
  /** Anyone who may read Events sees it, so it names no custom object. */
  message: string;
  /** Announcements with the same identity are one occurrence, however many replicas make them. */
  identity: string;
  verdict?: Verdict;
  /** Who made the change that the verdict is about. */
  user?: string;
  pause?: Pause;
  /** Set when the pause, or the problem that the verdict describes, is over. */
  hasEnded?: boolean;
}

export function crdReference({ name, uid }: { name: string; uid?: string }): Announcement['involvedObject'] {
  return { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name, uid };
}
