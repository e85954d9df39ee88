import { randomUUID } from 'node:crypto';
import type { KubeClient } from '../../kube/client.ts';
import { collectionPath } from '../../kube/paths.ts';
import { NAMED_OBJECTS } from '../../review/affected.ts';
import type { ObjectSource, PassPlan, PassResult } from '../../review/objects.ts';
import { Pass, TIME_RAN_OUT } from '../../review/pass.ts';
import { rest } from '../../util/retry.ts';
import type { Board, Posting } from './board.ts';
import { WriteFollower } from './follow-writes.ts';

/** A list of many pages that takes longer is worth keeping, even if it ends in time. */
const LONG_MS = 1000;
const BOARD_POLL_MS = 50;
/** Affected objects that a posting names in all, so that another replica can see them cured. */
const POSTED_OBJECTS = 250;
/** With no rate to go by. */
const GUESSED_RETRY_S = 10;
/** The objects that are left may be far smaller than those so far. */
const LONGEST_RETRY_S = 30;

export interface JobTools {
  client: KubeClient;
  objects: ObjectSource;
  board: Board;
  /** Asks for the job to be kept. */
  onLong: (job: PassJob) => void;
}

/** What the jobs before this one, with the same key, leave to it. */
export interface Lessons {
  /** The ids of results that could not be kept true. */
  outdated: ReadonlySet<string>;
  /** The answer to give if this job gets no further, or else a list that fails slowly would never be seen to. */
  failure?: PassResult;
  hasFailed?: boolean;
}

/** One pass in a running guard: listed here or taken over from another replica, and kept true if it is long. */
export class PassJob {
  readonly done: Promise<void>;
  isDone = false;
  /** How many requests are waiting for it. */
  waiting = 0;
  /** Above zero while it is kept for later requests: about how many bytes of CRDs it holds on to. */
  weight = 0;
  private id: string = randomUUID();
  /** By `performance.now()`. Missing while, or if, the list is another replica's. */
  private listedAt: number | undefined;
  private firstPage: { at: number; checked: number } | undefined;
  private elsewhere: PassResult | undefined;
  private readonly pass: Pass;
  private follower: WriteFollower | undefined;

  constructor(
    readonly key: string,
    readonly plan: PassPlan,
    private readonly tools: JobTools,
    private readonly lessons: Lessons,
    private readonly signal: AbortSignal,
  ) {
    this.pass = new Pass(plan, tools.objects, signal);
    this.done = this.run().then(() => {
      this.isDone = true;
      if (this.weight > 0) tools.board.update();
    });
  }

  /** Begins to follow writes, once it is kept and knows from where. */
  follow(): void {
    const { plan, pass, tools, signal } = this;
    if (this.weight === 0 || !pass.resourceVersion) return;
    this.follower ??= new WriteFollower(tools.client, collectionPath(plan.crd, plan.version), pass, signal);
  }

  isLost(): boolean {
    return this.follower?.lost !== undefined;
  }

  /** Whether its finished result holds every write from before a request came. Throws at the deadline. */
  async isTrueAt(askedAt: number, deadline: AbortSignal | undefined): Promise<boolean> {
    const isNewer = this.listedAt !== undefined && this.listedAt >= askedAt;
    if (this.pass.blind) return isNewer;
    if (!isNewer && !(await this.follower?.catchUp(deadline))) return false;
    return !this.pass.hasLostTrack();
  }

  /** Whether the job before it failed at its first page, and this one has not got past that either. */
  isStuckAgain(): boolean {
    const { failure } = this.lessons;
    return (
      failure?.checked === 0 &&
      failure.blind?.kind === 'list-failed' &&
      !this.isDone &&
      !this.firstPage &&
      !this.elsewhere
    );
  }

  result(): PassResult {
    return this.pass.result();
  }

  /** The answer for a request whose time has run out. */
  resultSoFar(): PassResult {
    const result = this.progress();
    const { failure } = this.lessons;
    return failure && !this.isDone && result.checked <= failure.checked ? failure : result;
  }

  lessonsForNext(): Lessons {
    const result = this.result();
    const reason = 'time ran out, and without permission to watch them the guard cannot go on';
    const outdated = new Set([...[...this.lessons.outdated].slice(-3), this.id]);
    if (this.follower?.lost === 'forbidden')
      return { outdated, failure: { ...result, blind: { ...TIME_RAN_OUT, reason } } };
    const hasFailed = result.blind !== undefined && result.blind.kind !== 'timeout';
    // A list that failed halfway deserves a second try before its failure is the answer.
    const isLasting = hasFailed && (result.checked === 0 || this.lessons.hasFailed);
    return { outdated, hasFailed, failure: isLasting ? result : undefined };
  }

  /** What other replicas can use. */
  posting(): Posting | undefined {
    const { key, id, pass } = this;
    if (this.weight === 0 || this.isLost() || pass.blind) return undefined;
    if (!this.isDone) return this.listedAt === undefined ? undefined : { key, id, result: this.progress() };
    const named = Math.max(NAMED_OBJECTS, POSTED_OBJECTS / (pass.result().probes.length || 1));
    return pass.hasLostTrack() ? undefined : { key, id, result: pass.result(named) };
  }

  private async run(): Promise<void> {
    const { pass, tools, signal } = this;
    for (let other; !signal.aborted && (other = tools.board.find(this.key, this.lessons.outdated));) {
      // Asked for from outside the constructor, when the job is known by its key.
      await rest(this.elsewhere ? BOARD_POLL_MS : 0, signal);
      tools.onLong(this);
      if (other.result.blind) this.elsewhere = other.result;
      else if (this.weight === 0) break;
      else return this.takeOver(other);
    }
    this.elsewhere = undefined;
    const listedAt = (this.listedAt = performance.now());
    await pass.list((isLast) => {
      this.firstPage ??= { at: performance.now(), checked: pass.result().checked };
      if (!isLast && performance.now() - listedAt > LONG_MS) tools.onLong(this);
      this.follow();
    });
  }

  private takeOver({ id, result }: Posting): void {
    this.id = id;
    this.elsewhere = undefined;
    this.pass.restore(result);
    this.follow();
  }

  private progress(): PassResult {
    if (this.elsewhere) return this.elsewhere;
    const result = this.result();
    const retryInSeconds = this.isDone ? 1 : this.secondsLeft(result);
    return { ...result, blind: { ...TIME_RAN_OUT, retryInSeconds } };
  }

  private secondsLeft({ checked, total }: PassResult): number {
    const { firstPage } = this;
    if (!firstPage || total === undefined || checked <= firstPage.checked) return GUESSED_RETRY_S;
    const perSecond = (1000 * (checked - firstPage.checked)) / (performance.now() - firstPage.at);
    return Math.min(LONGEST_RETRY_S, Math.max(1, Math.floor((total - checked) / perSecond)));
  }
}
