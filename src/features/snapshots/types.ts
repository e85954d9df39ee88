import type { Crd, KubeObject } from '../../crd/types.ts';

/** `race` is a change that looked harmless, until a write landed just before it. */
export type Cause = 'update' | 'delete' | 'race' | 'manual' | 'apply' | 'migrate';

/** Why and when a snapshot was begun. */
export interface Origin {
  id: string;
  /** The CRD's name. */
  crd: string;
  time: string;
  user: string;
  cause: Cause;
}

export interface SnapshotInfo extends Origin {
  objects: number;
  /** False if it is half-written, damaged, or lacks objects that it should have. */
  complete: boolean;
  /** Compressed. */
  bytes: number;
  /** Why it is not complete. */
  problem?: string;
}

export interface Definitions {
  /** As it was before the change. */
  crd: Crd;
  /** What an update proposed. Missing for a deletion, and for a snapshot taken by hand. */
  after?: Crd;
}

export interface Snapshot extends Definitions {
  info: SnapshotInfo;
  /**
   * Each object once, in its newest saved state and with its own `apiVersion`, in no set order. Integers past 2^53
   * are bigints. Of a snapshot that is not complete, only what is intact.
   */
  objects: () => AsyncIterable<KubeObject>;
}

/** Objects a page at a time, which is far cheaper than one by one. */
export type Batches = AsyncIterable<KubeObject[]> | Iterable<KubeObject[]>;

/** Where snapshots are written. If `write` throws, nothing of the snapshot is left. */
export interface SnapshotTarget {
  write: (
    origin: Origin,
    definitions: Definitions,
    objects: Batches,
    signal?: AbortSignal,
  ) => Promise<SnapshotInfo>;
}

/** Its message is for the user, and never quotes an object. */
export class SnapshotError extends Error {}

/** The objects could not be listed. */
export class NotListed extends SnapshotError {}

/** The snapshots that may not be evicted leave too little of the total size. */
export class NoRoom extends SnapshotError {}
