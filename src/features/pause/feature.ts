import { Gauge } from 'prom-client';
import { eventName } from '../observing/write-event.ts';
import { MAX_PAUSES, PAUSE_CONFIG_MAP, PauseStore, type StoredPauses } from './store.ts';
import { excuses, isInForce, type Pause, pauseKey } from '../../policy/pause.ts';
import { describePause } from '../../report/pause.ts';
import { type Verdict, waive } from '../../review/verdict.ts';
import type { Cluster, Feature, GuardContext } from '../../admission/feature.ts';
import { followState } from '../../cluster/follow-state.ts';
import { eventRecorder, historyRecorder } from '../../server/recorders.ts';

/** Audits the CRDs that a pause covers, and puts each pause on record, whoever wrote it. */
export function pause(context: GuardContext): Feature {
  const { cluster, registry } = context;
  let watched: Pause[] = [];
  new Gauge({
    name: 'crd_guard_pause_active',
    help: '1 while a pause is in force',
    registers: [registry],
    collect() {
      this.set(Number(watched.some((one) => isInForce(one, Date.now()))));
    },
  });
  if (!cluster) return {};

  const store = new PauseStore(cluster.client, cluster.namespace);
  const onError = (error: unknown): void => context.onStateError('pause', error);
  const inForce = (stored: StoredPauses | undefined): Pause[] => {
    if (stored?.damage) onError(stored.damage);
    return [...(stored?.pauses.values() ?? [])].filter((one) => isInForce(one, Date.now()));
  };

  const journal = pauseJournal(cluster, context);
  const read = async (signal: AbortSignal): Promise<void> => {
    const stored = await store.read(signal);
    const previous = watched;
    watched = inForce(stored).slice(0, MAX_PAUSES);
    journal.note(previous, watched);
    // The empty ConfigMap is what `kubectl patch` needs, and how the CLI finds a guard that has no chart.
    if (!stored) await store.create();
  };
  void followState(cluster, context, PAUSE_CONFIG_MAP, read, onError);

  return {
    // The watch may lag. Reading afresh makes a pause, or its end, hold on all replicas once it is written.
    async waive(verdicts, signal) {
      try {
        const pauses = inForce(await store.read(signal));
        return verdicts.map((verdict) => pauses.reduce(applyPause, verdict));
      } catch (error) {
        onError(error);
        return verdicts;
      }
    },
    stop: journal.stop,
  };
}

function applyPause(verdict: Verdict, one: Pause): Verdict {
  const { name } = verdict.crd.metadata;
  return waive(verdict, { by: 'pause', reason: one.reason }, ({ finding }) => excuses(one, name, finding));
}

interface Journal {
  note: (previous: Pause[], current: Pause[]) => void;
  stop: () => Promise<void>;
}

/** Tells the log, the history and an Event on the guard's namespace when a pause starts or is ended early. */
function pauseJournal(cluster: Cluster, context: GuardContext): Journal {
  const events = eventRecorder(cluster, context);
  const history = historyRecorder(cluster, context);
  const involvedObject = { apiVersion: 'v1', kind: 'Namespace', name: cluster.namespace };

  function record(one: Pause, hasEnded: boolean): void {
    const [reason, lead] = hasEnded ? ['Resumed', 'pause ended early'] : ['Paused', 'pause in force'];
    const key = `${reason} ${pauseKey(one)}`;
    context.log.warn({ pause: one }, lead);
    history.add(key, () => ({ pause: one, hasEnded }));
    const message = `crd-guard ${lead}: ${describePause(one)}`;
    events.add(eventName(cluster.namespace, key), () => ({
      involvedObject,
      reason,
      message,
      isUnique: true,
    }));
  }
  const without = (pauses: Pause[], others: Pause[]): Pause[] =>
    pauses.filter((one) => !others.some((other) => pauseKey(other) === pauseKey(one)));

  return {
    note(previous, current) {
      for (const one of without(previous, current)) if (isInForce(one, Date.now())) record(one, true);
      for (const one of without(current, previous)) record(one, false);
    },
    async stop() {
      await Promise.all([events.stop(), history.stop()]);
    },
  };
}
