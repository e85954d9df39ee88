import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Policy } from '../policy/policy.ts';
import type { ObjectSource } from '../review/objects.ts';
import type { Verdict } from '../review/verdict.ts';
import type { Memory } from '../rules/types.ts';
import type { AdmissionRequest } from './admission-review.ts';

export type Mode = 'enforce' | 'audit';

/** What the parts of a running guard share. */
export interface GuardContext {
  mode: Mode;
  policy: Policy;
  log: Logger;
  /** Missing when the guard judges without live objects. */
  cluster: Cluster | undefined;
  /** Whether the release gate asks what the sender of a release may do to CRDs. */
  authorizeReleases?: boolean;
  registry: Registry;
  /** Logs and counts a failure to read or write the named state. */
  onStateError: (state: string, error: unknown) => void;
}

/** A part of the guard, with the points at which it joins a review. None may throw for want of its state. */
export interface Feature {
  endpoint?: Endpoint;
  /** What it remembers that the rules need. It runs on every update, so it must return at once when it has nothing. */
  recall?: Recall;
  /** Turns denials into warnings. Called only when something is denied in enforce mode. */
  waive?: (verdicts: Verdict[], signal: AbortSignal) => Promise<Verdict[]>;
  /** Told of every decision, dry runs too. It must not wait for anything, and cannot change the reply. */
  observe?: (decision: Decision) => void;
  /** Ends background work and writes what is still to be written. */
  stop?: () => Promise<void>;
}

export type Recall = (before: Crd, after: Crd, deadline: () => AbortSignal) => Memory | Promise<Memory>;

export interface Cluster {
  client: KubeClient;
  /** Where the guard keeps its state. */
  namespace: string;
  objects: ObjectSource;
}

/** Judges one kind of request, as enforce mode would. */
export interface Endpoint {
  path: string;
  /** Whether a request that cannot be judged is let through, with a warning, even in enforce mode. */
  failsOpen: boolean;
  /** `deadline` gives the signal that ends all waiting in time to reply. */
  review: (request: AdmissionRequest, deadline: () => AbortSignal) => Promise<Verdict[]>;
}

/** The end of one review, after mode and pause were applied. */
export interface Decision {
  endpoint: string;
  request: AdmissionRequest;
  outcome: 'allowed' | 'denied' | 'would-deny';
  verdicts: Verdict[];
  /** Why the request could not be judged. */
  failure?: string;
  durationMs: number;
}
