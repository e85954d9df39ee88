import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Cluster } from '../cluster/cluster.ts';
import type { Crd } from '../crd/types.ts';
import type { Policy } from '../policy/policy.ts';
import type { Change } from '../review/review-change.ts';
import type { Verdict } from '../review/verdict.ts';
import type { Memory } from '../rules/types.ts';
import type { AdmissionRequest } from './admission-review.ts';
import type { Announcement } from './announcement.ts';

export type Mode = 'enforce' | 'audit';

/** Gives the signal that ends all waiting in time to reply. Its timer starts at the first call. */
export type Deadline = () => AbortSignal;

/** What the parts of a running guard share. Features meet only here: none imports another. */
export interface GuardContext {
  mode: Mode;
  policy: Policy;
  log: Logger;
  /** Missing when the guard judges without live objects. */
  cluster: Cluster | undefined;
  registry: Registry;
  /** Ends when the guard stops. Every loop and watch must end with it. */
  stopping: AbortSignal;
  /** What all features together remember about an update. */
  recall: Recall;
  /** Tells the features that keep records of something that is not the end of a review. */
  announce: (announcement: Announcement) => void;
  /** Logs and counts a failure to read or write the named state. */
  onStateError: (state: string, error: unknown) => void;
}

/**
 * A part of the guard, with the points at which it joins a review, in the order in which they come.
 * None may throw for want of its state.
 */
export interface Feature {
  endpoint?: Endpoint;
  /** What it remembers that the rules need. It runs on every update, so it must return at once when it has nothing. */
  recall?: Recall;
  /** Turns denials into warnings. Called only when something is denied in enforce mode. */
  waive?: (verdicts: Verdict[], signal: AbortSignal) => Promise<Verdict[]>;
  /**
   * Work that must be done before the API server hears the verdict. It runs on every review, dry runs too, so it
   * returns no promise when it has nothing to do. Verdicts that it resolves to replace the decision's, and
   * `applyWaivers` puts a denial of its own through audit mode and pauses. If it throws or outlasts the deadline,
   * the request counts as one that could not be judged.
   */
  beforeReply?: (
    decision: Decision,
    deadline: Deadline,
    applyWaivers: (verdicts: Verdict[]) => Promise<Verdict[]>,
  ) => Promise<Verdict[] | void> | undefined;
  /** A last line for a denial, if this feature offers a way past it. */
  wayOut?: (decision: Decision) => string | undefined;
  /** Told of every decision, dry runs too. It must not wait for anything, and cannot change the reply. */
  observe?: (decision: Decision) => void;
  onAnnouncement?: (announcement: Announcement) => void;
  /** Writes what is still to be written. `stopping` has ended by then. */
  stop?: () => Promise<void>;
}

export type Recall = (before: Crd, after: Crd, deadline: Deadline) => Memory | Promise<Memory>;

/** Judges one kind of request, as enforce mode would. */
export interface Endpoint {
  path: string;
  /** Whether a request that cannot be judged is let through, with a warning, even in enforce mode. */
  failsOpen: boolean;
  review: (request: AdmissionRequest, deadline: Deadline) => Promise<Review>;
}

/** What an endpoint makes of a request. */
export interface Review {
  verdicts: Verdict[];
  /** Set when the request itself updates or deletes a CRD. A deletion has no `after`. */
  change?: Change;
  /** What the endpoint's own feature needs again in its later hooks. */
  details?: unknown;
}

/** A review after mode and pause were applied. */
export interface Decision extends Review {
  endpoint: string;
  request: AdmissionRequest;
  outcome: 'allowed' | 'denied' | 'would-deny';
  /** Why the request could not be judged. */
  failure?: string;
  /** Known only to `observe`. */
  durationMs: number;
}
