import { randomUUID } from 'node:crypto';
import { endsInTime, Jobs } from '../../../util/jobs.ts';
import { Limiter } from '../../../util/limiter.ts';
import { waitUntil } from '../../../util/retry.ts';
import type { SecretWriter } from '../storage/secret-writer.ts';
import type { Surroundings } from './collector.ts';
import { claimWhile } from './earlier.ts';
import { TIME_RAN_OUT } from './failure.ts';
import { SaveJob } from './job.ts';
import { type Aftermath, closeRace } from './race.ts';
import type { SaveOutcome, ChangeToSave } from './subject.ts';

/** Each holds a page or two of objects, and a part. */
const MAX_SAVES = 16;
const JOB_LIMIT_MS = 15 * 60_000;
/** Covers the second or two from a change to the end of its watch. */
const STOP_GRACE_MS = 3000;
/** How long a denied deletion that did not fit is not tried again. */
const NO_ROOM_MS = 10 * 60_000;
/** A watch lasts 45 s and a request at most 34 s, so one this young outlasts a retry too. */
const SHARE_WATCH_MS = 5000;

interface Save {
  job: SaveJob;
  done: Promise<SaveOutcome>;
  life: string;
}

export interface Listener {
  /** Saving that went on after the reply has ended. */
  onLateOutcome: (subject: ChangeToSave, outcome: SaveOutcome) => void;
  onAftermath: (subject: ChangeToSave, id: string | undefined, aftermath: Aftermath) => void;
  onError: (error: unknown) => void;
}

/** Runs the saves of one replica: one at a time for each change, and for longer than a request lasts. */
export class Saver {
  private readonly places = new Limiter(MAX_SAVES);
  /** By the change, until its objects are saved. */
  private readonly saves = new Jobs<Save>(JOB_LIMIT_MS);
  /** One for each request, until its watch has ended too. */
  private readonly lives = new Jobs<AbortSignal>(JOB_LIMIT_MS);
  /** By the change, the last save that only watches for racing writes. */
  private readonly watching = new Map<string, Save>();
  private readonly unfit = new Map<string, SaveOutcome>();

  constructor(
    private readonly around: Omit<Surroundings, 'signal'>,
    private readonly writer: SecretWriter,
    private readonly listener: Listener,
  ) {}

  /** Resolves once the objects are saved or the deadline has come, whichever is first. It never throws. */
  async save(subject: ChangeToSave, deadline: AbortSignal): Promise<SaveOutcome> {
    const { key, fate } = subject;
    const unfit = this.unfit.get(key);
    if (unfit && fate === 'denied') return unfit;
    // Otherwise a harmless change that something else keeps refusing would hold a watch and two CRDs for each retry.
    const watch = subject.clearedAt === undefined ? undefined : this.watching.get(key);
    if (watch?.job.collector?.writes?.isClosed === false) return watch.done;
    // A request that finds a save under way waits for it, and then adds what is new.
    let save: Save;
    while ((save = this.saves.join(key, () => this.start(subject))).job.subject !== subject) {
      if (!(await endsInTime(save.done, deadline))) return save.job.goLate(fate);
    }
    const isInTime = await endsInTime(save.done, deadline);
    const outcome = isInTime ? await save.done : save.job.goLate(fate);
    if (isInTime && subject.clearedAt !== undefined && !outcome.failure && !outcome.hasObjects) {
      this.watching.set(key, save);
      setTimeout(() => this.watching.get(key) === save && this.watching.delete(key), SHARE_WATCH_MS).unref();
    }
    void this.goOn(save, isInTime)
      .catch(this.listener.onError)
      .finally(() => this.lives.end(save.life));
    return outcome;
  }

  /** Gives the watches of changes under way a moment to end, and then ends all work. */
  async stop(): Promise<void> {
    await waitUntil(() => this.lives.all().length === 0, { everyMs: 50, forMs: STOP_GRACE_MS });
    this.lives.endAll();
  }

  private start(subject: ChangeToSave): Save {
    const life = randomUUID();
    const signal = this.lives.join(life, (ending) => ending);
    const job = new SaveJob(subject, this.writer, { ...this.around, signal });
    const done = this.run(job, signal).finally(() => this.saves.end(subject.key, save));
    const save: Save = { job, done, life };
    return save;
  }

  private async run(job: SaveJob, signal: AbortSignal): Promise<SaveOutcome> {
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
  private async goOn({ job, done }: Save, isInTime: boolean): Promise<void> {
    const { subject } = job;
    if (!isInTime) {
      await claimWhile(this.writer.ledger, subject.key, done, () => job.hasTurn).catch(this.listener.onError);
      this.listener.onLateOutcome(subject, await done);
    }
    const { failure } = await done;
    const isLetThrough = subject.fate === 'goes-ahead' || (subject.fate === 'waits' && isInTime && !failure);
    if (!job.collector?.writes || (failure && !isLetThrough)) return;
    const isComing = isLetThrough && subject.isImminent;
    const aftermath = await closeRace(job, job.collector, isComing);
    if (aftermath.hasAdded || aftermath.failure)
      this.listener.onAftermath(subject, job.origin?.id, aftermath);
    if (isComing && job.origin) await this.writer.ledger.amend(job.origin.id, { racingSince: undefined });
  }
}
