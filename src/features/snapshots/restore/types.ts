/**
 * `merged`: it exists, and has its lost values again. `skipped`: a later deletion, or another object of its name,
 * stands. `failed`: some or all of it is not back.
 */
export type Outcome = 'created' | 'merged' | 'unchanged' | 'skipped' | 'failed';

/** Names and paths only, never a value. */
export interface ObjectResult {
  /** `namespace/name`, or the name alone. */
  name: string;
  outcome: Outcome;
  /** The paths that were merged. */
  paths: string[];
  notes: string[];
}

export interface CrdResult {
  name: string;
  outcome: 'created' | 'repaired' | 'unchanged' | 'failed';
  /** The versions and fields that were put back. */
  changes: string[];
  notes: string[];
}

export interface SnapshotResult {
  id: string;
  crd: string;
  /** Why the snapshot lacks objects, if it does. */
  problem?: string;
  counts: Record<Outcome, number>;
  /** Each object that failed or has a note, and the first few others that were written. */
  objects: ObjectResult[];
}

export interface RestoreReport {
  dryRun: boolean;
  /** Whether everything is back, or would be. */
  complete: boolean;
  crds: CrdResult[];
  /** The namespaces that were created. */
  namespaces: string[];
  snapshots: SnapshotResult[];
}
