import type { Cause, Definitions } from '../types.ts';
import type { Collector, Surroundings } from './collector.ts';

/** One change to save for. */
export interface ChangeToSave {
  /** The same for each retry of the change, and at the release gate. */
  key: string;
  definitions: Definitions;
  user: string;
  cause: Cause;
  /** `waits`: it goes ahead only once it is saved. `goes-ahead`: whether it is saved or not. */
  fate: 'denied' | 'waits' | 'goes-ahead';
  /** Whether the API server makes the change right after the reply. At the release gate it does not. */
  isImminent: boolean;
  /** The revision at which the evidence showed that no object is harmed. */
  clearedAt?: bigint;
  /** The old CRD is worth keeping even with no object. */
  keepsCrd?: boolean;
  /** Missing when no object is at risk. */
  collector?: (around: Surroundings, subject: ChangeToSave) => Promise<Collector>;
}

export type FailureCause = 'no-room' | 'list' | 'storage' | 'timeout' | 'watch';

export interface Failure {
  cause: FailureCause;
  /** Quotes no object. */
  reason: string;
}

/** How far saving got by the time of the reply. */
export interface SaveOutcome {
  /** Missing if nothing needed saving, or nothing could be saved. */
  id?: string;
  /** Whether this request found any object to save. */
  hasObjects?: boolean;
  /** Why the objects are not all saved. */
  failure?: Failure;
  /** How many objects were listed, if saving goes on after the reply. */
  progress?: number;
  /** Why writes that race the change would be missed. */
  unwatched?: Failure;
}
