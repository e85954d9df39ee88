import { Counter, Gauge } from 'prom-client';
import { crdReference } from '../../admission/announcement.ts';
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { createProbeTools } from '../../review/probe-tools.ts';
import { isDenied, type Verdict, wouldDeny } from '../../review/verdict.ts';
import type { ProbeTools, Rule } from '../../rules/types.ts';
import { Clock } from './capture/clock.ts';
import { Saver } from './capture/saver.ts';
import type { Failure, FailureCause, SaveOutcome, ChangeToSave } from './capture/subject.ts';
import { DEFAULT_LIMITS } from './storage/ledger.ts';
import { SecretWriter } from './storage/secret-writer.ts';
import { subjectOf } from './subjects.ts';
import { keepUp } from './upkeep.ts';
import { declinesCopy, heldBack, isBeyondSaving, withNoCopyToken, withoutToken } from './waiting.ts';
import { aftermathNote, outcomeNotes } from './wording.ts';

export interface SnapshotSettings {
  /** In milliseconds. */
  snapshotRetention?: number;
  /** In bytes. */
  snapshotMaxSize?: number;
}

const CAUSES: FailureCause[] = ['no-room', 'list', 'storage', 'timeout', 'watch'];
const WRITES_RACED: Rule = { id: 'writes-raced', kind: 'notice', action: 'warn' };

/** Saves what a change or a deletion may lose, before the API server hears that it may go ahead. */
export function snapshots(context: GuardContext, settings: SnapshotSettings): Feature {
  const { cluster, log, registry, stopping } = context;
  if (!cluster) return {};
  const { client, namespace } = cluster;
  const limits = {
    retentionMs: settings.snapshotRetention ?? DEFAULT_LIMITS.retentionMs,
    maxBytes: settings.snapshotMaxSize ?? DEFAULT_LIMITS.maxBytes,
  };
  const registers = [registry];
  const failures = new Counter({
    name: 'crd_guard_snapshot_failures_total',
    help: 'Times that a snapshot was partial, or could not be saved',
    labelNames: ['cause'],
    registers,
  });
  for (const cause of CAUSES) failures.inc({ cause }, 0);
  const racedWrites = new Counter({
    name: 'crd_guard_raced_objects_total',
    help: 'Objects written between the check of a change and its taking effect',
    registers,
  });
  const size = new Gauge({
    name: 'crd_guard_snapshot_bytes',
    help: 'What all snapshots take in etcd',
    registers,
  });

  function countFailure({ definitions }: ChangeToSave, failure: Failure | undefined): void {
    if (!failure) return;
    failures.inc({ cause: failure.cause });
    log.error(
      { crd: definitions.crd.metadata.name, error: failure.reason },
      'could not save a whole snapshot',
    );
  }

  function announce(
    subject: ChangeToSave,
    reason: string,
    note: string,
    verdict: Omit<Verdict, 'crd'>,
  ): void {
    const { crd } = subject.definitions;
    context.announce({
      involvedObject: crdReference(crd.metadata),
      reason,
      message: `For ${subject.user}: ${note}`,
      user: subject.user,
      identity: `${subject.key} ${note}`,
      verdict: { ...verdict, crd, notes: [note] },
    });
  }

  function announceOutcome(subject: ChangeToSave, outcome: SaveOutcome): void {
    const note = outcomeNotes(subject, outcome, namespace).join(' | ');
    const reason = outcome.id && !outcome.failure ? 'SnapshotSaved' : 'SnapshotFailed';
    if (note) announce(subject, reason, note, { judgements: [], snapshot: outcome.id });
  }

  const onError = (error: unknown): void => context.onStateError('snapshots', error);
  const writer = new SecretWriter(client, namespace, onError, limits);
  const clock = new Clock(client);
  const saver = new Saver({ client, clock, lag: cluster.objects }, writer, {
    onError,
    onLateOutcome(subject, outcome) {
      countFailure(subject, outcome.failure);
      announceOutcome(subject, outcome);
    },
    onAftermath(subject, id, aftermath) {
      const { raced, failure } = aftermath;
      countFailure(subject, failure);
      racedWrites.inc(raced);
      const finding = { rule: WRITES_RACED, message: { key: 'raced', objects: raced } } as const;
      const reason = failure ? 'SnapshotFailed' : raced > 0 ? 'WritesRaced' : 'SnapshotSaved';
      const note = aftermathNote(aftermath, id, namespace);
      if (!failure) log.warn({ crd: subject.definitions.crd.metadata.name, snapshot: id }, note);
      announce(subject, reason, note, {
        judgements: raced > 0 ? [{ finding, action: 'warn' }] : [],
        snapshot: id,
      });
    },
  });
  void clock.run(stopping);
  void keepUp(writer, limits, { onBytes: (bytes) => size.set(bytes), onError }, stopping);

  async function saveFor(verdict: Verdict, subject: ChangeToSave, deadline: AbortSignal): Promise<Verdict> {
    const outcome = await saver.save(subject, deadline);
    // What is still being saved may yet turn out whole.
    if (outcome.progress === undefined) countFailure(subject, outcome.failure ?? outcome.unwatched);
    if (subject.fate === 'waits' && outcome.failure) return heldBack(verdict, subject, outcome);
    // A change that harms no object is given no word about its CRD being kept, or a watch that failed.
    const isHarmless = !subject.collector || (subject.clearedAt !== undefined && !outcome.hasObjects);
    const notes = isHarmless ? [] : outcomeNotes(subject, outcome, namespace);
    if (notes.length === 0) return verdict;
    // Denials, tokens, pauses and audit mode have an Event of their own, which takes the notes.
    const hasEvent =
      isDenied(verdict) || verdict.judgements.some((one) => wouldDeny(one) || one.waiver?.by === 'token');
    if (!hasEvent) announceOutcome(subject, outcome);
    return { ...verdict, snapshot: outcome.id, notes: [...(verdict.notes ?? []), ...notes] };
  }

  return {
    beforeReply(decision, deadline, applyWaivers) {
      const { request } = decision;
      const verdicts = decision.verdicts.map((one) => (isBeyondSaving(one) ? withNoCopyToken(one) : one));
      const tools = (): ProbeTools => createProbeTools(cluster.objects);
      const subjects = request.dryRun ? [] : verdicts.map((verdict) => subjectOf(verdict, decision, tools));
      if (!subjects.some(Boolean) && !decision.verdicts.some(isBeyondSaving)) return undefined;
      return Promise.all(
        verdicts.map(async (verdict, index) => {
          const subject = subjects[index];
          if (!subject) return verdict;
          // Audit mode and a pause never block, even where a token was presented.
          const isExcused =
            subject.fate === 'waits' &&
            (declinesCopy(subject) || !(await applyWaivers([withoutToken(verdict)])).some(isDenied));
          return saveFor(verdict, isExcused ? { ...subject, fate: 'goes-ahead' } : subject, deadline());
        }),
      );
    },
    stop: () => saver.stop(),
  };
}
