import type { KubeClient } from '../../../kube/client.ts';
import { unlessAborted } from '../../../util/abort.ts';
import { Limiter } from '../../../util/limiter.ts';
import type { SecretWriter } from '../storage/secret-writer.ts';
import type { Clock } from './clock.ts';
import { claimWhile } from './earlier.ts';
import { TIME_RAN_OUT } from './failure.ts';
import { Job } from './job.ts';
import { type Aftermath, closeRace } from './race.ts';
import type { Outcome, Subject } from './subject.ts';

/** Each holds a page or two of objects, and a part. */
const MAX_SAVES = 16;
const JOB_LIMIT_MS = 15 * 60_000;
/** Covers the second or two from a change to the end of its watch. */
const STOP_GRACE_MS = 3000;
/** How long a denied deletion that did not fit is not tried again. */
const NO_ROOM_MS = 10 * 60_000;

export interface Listener {
  /** Saving that went on after the reply has ended. */
  onLateOutcome: (subject: Subject, outcome: Outcome) => void;
  onAftermath: (subject: Subject, id: string | undefined, aftermath: Aftermath) => void;
  onError: (error: unknown) => void;
}

/** Runs the saves of one replica: one at a time for each change, and for longer than a request lasts. */
export class Saver {
  private readonly places = new Limiter(MAX_SAVES);
  private readonly saving = new Map<string, { job: Job; done: Promise<unknown> }>();
  private readonly unfit = new Map<string, Outcome>();
  private readonly lives = new Map<Promise<void>, AbortController>();

  constructor(
    private readonly client: KubeClient,
    private readonly writer: SecretWriter,
    private readonly clock: Clock,
    private readonly listener: Listener,
  ) {}

  /** Resolves once the objects are saved or the deadline has come, whichever is first. It never throws. */
  async save(subject: Subject, deadline: AbortSignal): Promise<Outcome> {
    const { key, fate } = subject;
    const unfit = this.unfit.get(key);
    if (unfit && fate === 'denied') return unfit;
    for (let earlier; (earlier = this.saving.get(key));) {
      const hasEnded = await unlessAborted(earlier.done, deadline).then(
        () => true,
        () => false,
      );
      if (!hasEnded) return earlier.job.goLate(fate);
    }

    const ender = new AbortController();
    const job = new Job(subject, this.writer, {
      client: this.client,
      clock: this.clock,
      signal: ender.signal,
    });
    const done = this.run(job, ender.signal).finally(() => this.saving.delete(key));
    this.saving.set(key, { job, done });
    const inTime = await unlessAborted(done, deadline).catch(() => undefined);
    const outcome = inTime ?? job.goLate(fate);

    const timer = setTimeout(() => ender.abort(), JOB_LIMIT_MS).unref();
    const life = this.goOn(job, done, inTime)
      .catch(this.listener.onError)
      .finally(() => {
        clearTimeout(timer);
        job.collector?.writes?.close();
        this.lives.delete(life);
      });
    this.lives.set(life, ender);
    return outcome;
  }

  /** Gives the watches of changes under way a moment to end, and then ends all work. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.lives.forEach((ender) => ender.abort()), STOP_GRACE_MS);
    await unlessAborted(Promise.all(this.lives.keys()), AbortSignal.timeout(2 * STOP_GRACE_MS)).catch(
      () => {},
    );
    clearTimeout(timer);
  }

  private async run(job: Job, signal: AbortSignal): Promise<Outcome> {
    const { key, fate, clearedAt } = job.subject;
    // A change that looks harmless only opens a watch, and must not wait behind long saves.
    const release =
      clearedAt === undefined ? await this.places.acquire(signal).catch(() => undefined) : () => {};
    if (!release) return { failure: TIME_RAN_OUT };
    const outcome = await job.run().finally(release);
    if (fate === 'denied' && outcome.failure?.cause === 'no-room') {
      this.unfit.set(key, outcome);
      setTimeout(() => this.unfit.delete(key), NO_ROOM_MS).unref();
    }
    return outcome;
  }

  /** What follows the reply. */
  private async goOn(job: Job, done: Promise<Outcome>, inTime: Outcome | undefined): Promise<void> {
    const { subject } = job;
    if (!inTime) {
      await claimWhile(this.writer.ledger, subject.key, done, () => job.hasTurn).catch(this.listener.onError);
      this.listener.onLateOutcome(subject, await done);
    }
    const { failure } = await done;
    const isLetThrough = subject.fate === 'goes-ahead' || (subject.fate === 'waits' && inTime && !failure);
    if (!job.collector?.writes || (failure && !isLetThrough)) return;
    const isComing = Boolean(isLetThrough) && subject.isImminent;
    const aftermath = await closeRace(job, job.collector, isComing);
    if (aftermath.hasAdded || aftermath.failure)
      this.listener.onAftermath(subject, job.origin?.id, aftermath);
    if (isComing && job.origin) await this.writer.ledger.amend(job.origin.id, { racingSince: undefined });
  }
}
