import { Gauge } from 'prom-client';
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { FIRST_CONFIG_MAP } from '../../cluster/find-guard.ts';
import { followState } from '../../cluster/follow-state.ts';
import { type Pause, pauseKey } from '../../policy/pause.ts';
import { describePause } from '../../report/pause.ts';
import { applyPause, isInForce } from './effect.ts';
import { pauseHint } from './hint.ts';
import { MAX_PAUSES, PauseStore, type StoredPauses } from './store.ts';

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
  if (!cluster) return { wayOut: pauseHint };

  const store = new PauseStore(cluster.client, cluster.namespace);
  const onError = (error: unknown): void => context.onStateError('pause', error);
  const inForce = (stored: StoredPauses | undefined): Pause[] => {
    if (stored?.damage) onError(stored.damage);
    return [...(stored?.pauses.values() ?? [])].filter((one) => isInForce(one, Date.now()));
  };

  const read = async (signal: AbortSignal): Promise<void> => {
    const stored = await store.read(signal);
    const previous = watched;
    watched = inForce(stored).slice(0, MAX_PAUSES);
    announceChanges(context, cluster.namespace, previous, watched);
    // The empty ConfigMap is what `kubectl patch` needs, and how the CLI finds a guard that has no chart.
    if (!stored) await store.create();
  };
  void followState(cluster, FIRST_CONFIG_MAP, read, onError);

  return {
    wayOut: pauseHint,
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
  };
}

/** Announces each pause that has started, or was ended early. */
function announceChanges(
  context: GuardContext,
  namespace: string,
  previous: Pause[],
  current: Pause[],
): void {
  function announce(one: Pause, hasEnded: boolean): void {
    const [reason, lead] = hasEnded ? ['Resumed', 'pause ended early'] : ['Paused', 'pause in force'];
    context.log.warn({ pause: one }, lead);
    context.announce({
      involvedObject: { apiVersion: 'v1', kind: 'Namespace', name: namespace },
      reason,
      message: `crd-guard ${lead}: ${describePause(one)}`,
      identity: pauseKey(one),
      pause: one,
      hasEnded,
    });
  }
  const without = (pauses: Pause[], others: Pause[]): Pause[] =>
    pauses.filter((one) => !others.some((other) => pauseKey(other) === pauseKey(one)));
  for (const one of without(previous, current)) if (isInForce(one, Date.now())) announce(one, true);
  for (const one of without(current, previous)) announce(one, false);
}
