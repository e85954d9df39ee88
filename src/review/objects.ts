import type { Crd, KubeObject } from '../crd/types.ts';
import type { Probe } from '../rules/types.ts';

export type BlindCause = 'no-cluster' | 'not-served' | 'forbidden' | 'list-failed' | 'timeout' | 'internal';

export interface Blindness {
  kind: BlindCause;
  reason: string;
  /** Set when time ran out and the guard goes on reading: when to ask again. */
  retryInSeconds?: number;
}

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
  /** In one request, so that a change of the CRD meanwhile hides nothing. */
  atOnce?: boolean;
  signal: AbortSignal | undefined;
}

/** Probes that one list of a CRD's objects answers. */
export interface PassPlan {
  crd: Crd;
  version: string;
  probes: Probe[];
}

export interface ProbeResult {
  affected: number;
  /** The first few affected objects, or all of them if the source asks for that. */
  objects: string[];
  /** What the probe names for the affected objects, sorted. Only the first few are kept. */
  names?: string[];
  /** Objects for which the test gave no answer. */
  undecided: number;
  notEvaluated?: string;
  blind?: Blindness;
}

export interface PassResult {
  checked: number;
  /** How many objects there are, when that is known. */
  total?: number;
  /** Up to when this is true. A watch from here shows every write that it has missed. */
  resourceVersion?: string;
  /** Why not every object was checked. */
  blind?: Blindness;
  /** By their place in the plan, for the probes that found something. */
  probes: [number, ProbeResult][];
}

/** Where live objects come from. Failures are thrown as `CouldNotLook`. */
export interface ObjectSource {
  pages(crd: Crd, query: ObjectQuery): AsyncIterable<ObjectPage>;
  /** The API server's minor version, on which some formats depend. Unknown, it is taken to be the newest. */
  kubernetesMinor(): Promise<number | undefined>;
  /** From when, by `Date.now()`, a list shows this state of the CRD. `pages` waits for that by itself. */
  servedAt?: (crd: Crd) => number;
  /** Evidence names every affected object, and no pass stops early. */
  allObjects?: boolean;
  /** A running guard's way to make a pass, which outlives the request and is shared by all with the same key. */
  evidence?: (plan: PassPlan, key: string, signal: AbortSignal | undefined) => Promise<PassResult>;
}
