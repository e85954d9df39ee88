import type { Crd, KubeObject } from '../crd/types.ts';

export type BlindCause = 'no-cluster' | 'not-served' | 'forbidden' | 'list-failed' | 'timeout' | 'internal';

/** The objects could not be looked at, or not all of them. Its message never quotes an object. */
export class CouldNotLook extends Error {
  constructor(
    readonly kind: BlindCause,
    message: string,
  ) {
    super(message);
  }
}

export interface ObjectPage {
  items: KubeObject[];
  /** How many objects follow, when that is known. */
  remaining: number | undefined;
  resourceVersion?: string;
}

export interface ObjectQuery {
  version: string;
  metadataOnly: boolean;
  /** The first few objects are likely to be enough. */
  firstFewMayDo: boolean;
  signal: AbortSignal | undefined;
}

/** Where live objects come from. Failures are thrown as `CouldNotLook`. */
export interface ObjectSource {
  pages(crd: Crd, query: ObjectQuery): AsyncIterable<ObjectPage>;
  /** The API server's minor version, on which some formats depend. Unknown, it is taken to be the newest. */
  kubernetesMinor(): Promise<number | undefined>;
}
