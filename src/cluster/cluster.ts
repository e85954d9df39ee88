import type { Running } from '../kube/follow.ts';
import type { ObjectSource } from '../review/objects.ts';
import type { CrdWatch } from './crd-watch.ts';

/** The cluster, as a running guard sees it. */
export interface Cluster extends Running {
  /** Where the guard keeps its state. */
  namespace: string;
  objects: ObjectSource;
  crds: CrdWatch;
}
