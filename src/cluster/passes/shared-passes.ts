import type { ObjectSource, PassPlan, PassResult } from '../../review/objects.ts';
import { endsInTime, Jobs } from '../../util/jobs.ts';
import { rest } from '../../util/retry.ts';
import type { Cluster } from '../cluster.ts';
import { Board } from './board.ts';
import { type JobTools, type Lessons, PassJob } from './pass-job.ts';

/** Longer than Flux's and Argo CD's usual time between two tries. */
const IDLE_MS = 15 * 60_000;
/** Of CRDs as text, which parsed take about three times that. */
const MAX_KEPT_BYTES = 16 * 2 ** 20;
/** Stands for a job's watch and names, and so limits their number. */
const JOB_BYTES = 128 * 2 ** 10;
const PROBE_BYTES = 200;
/** A list that hung before is not waited for to the end: its review needs time to look another way. */
const SECOND_TRY_MS = 4000;

/**
 * The live objects as a running guard sees them. A pass that outlasts a request goes on in the background and is
 * then kept true, so that a retry, and the real request after a dry run or the release gate, find it done.
 */
export class SharedPasses implements ObjectSource {
  readonly servedAt: ObjectSource['servedAt'];
  readonly pages: ObjectSource['pages'];
  readonly kubernetesMinor: ObjectSource['kubernetesMinor'];
  private readonly jobs = new Jobs<PassJob>(IDLE_MS);
  private readonly tools: JobTools;

  constructor(cluster: Cluster, onError: (error: unknown) => void) {
    const live = cluster.objects;
    this.servedAt = live.servedAt?.bind(live);
    this.pages = live.pages.bind(live);
    this.kubernetesMinor = live.kubernetesMinor.bind(live);
    const board = new Board(
      cluster,
      () =>
        this.jobs
          .all()
          .reverse()
          .flatMap((job) => job.posting() ?? []),
      onError,
    );
    this.tools = { client: cluster.client, objects: this, board, onLong: (job) => this.keep(job) };
    cluster.stopping.addEventListener('abort', () => this.jobs.endAll());
    cluster.crds.subscribe({
      changed: ({ uid, generation = 0 }) => this.forget(uid, generation),
      deleted: ({ uid }) => this.forget(uid, Infinity),
    });
  }

  async evidence(plan: PassPlan, key: string, deadline: AbortSignal | undefined): Promise<PassResult> {
    const askedAt = performance.now();
    let lessons: Lessons = { outdated: new Set() };
    for (;;) {
      const job = this.jobs.join(key, (signal) => new PassJob(key, plan, this.tools, lessons, signal));
      const isUseless = job.isLost() && job.waiting === 0;
      const result = isUseless ? undefined : await this.waitFor(job, askedAt, deadline);
      if (result) return result;
      lessons = job.lessonsForNext();
      this.jobs.end(key, job);
    }
  }

  /** Gives nothing if the job ended with a result that is too old for this request. */
  private async waitFor(
    job: PassJob,
    askedAt: number,
    deadline: AbortSignal | undefined,
  ): Promise<PassResult | undefined> {
    job.waiting++;
    try {
      if (job.isStuckAgain()) await Promise.race([job.done, rest(SECOND_TRY_MS, deadline)]);
      if (!job.isStuckAgain()) {
        const isTrue = job.done.then(() => job.isTrueAt(askedAt, deadline));
        if (await endsInTime(isTrue, deadline)) return (await isTrue) ? job.result() : undefined;
      }
      this.keep(job);
      return job.resultSoFar();
    } finally {
      if (--job.waiting === 0 && job.weight === 0) this.jobs.end(job.key, job);
    }
  }

  /** Finished results make room, the oldest first. With no room, a retry starts over, until other lists have ended. */
  private keep(job: PassJob): void {
    if (job.weight > 0) return;
    const { crd, probes } = job.plan;
    const weight = JOB_BYTES + 2 * JSON.stringify(crd).length + PROBE_BYTES * probes.length;
    const others = this.jobs.all();
    let held = others.reduce((sum, other) => sum + other.weight, 0);
    const fits = (): boolean => held === 0 || held + weight <= MAX_KEPT_BYTES;
    for (const other of others) {
      if (fits() || !other.isDone || other.waiting > 0) continue;
      held -= other.weight;
      this.jobs.end(other.key);
    }
    if (!fits()) return;
    job.weight = weight;
    job.follow();
    this.tools.board.update();
  }

  /** A request that is still waiting gets its answer, though the API server will find its CRD outdated. */
  private forget(uid: string | undefined, generation: number): void {
    this.jobs.endAll(({ plan: { crd }, waiting }) => {
      return crd.metadata.uid === uid && (crd.metadata.generation ?? 0) < generation && waiting === 0;
    });
  }
}
