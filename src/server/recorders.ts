// The two places where the guard writes down what happened. Both are written in the background.
import { hasStatus } from '../kube/errors.ts';
import { type Notice, writeEvent } from '../features/observing/write-event.ts';
import { HISTORY } from '../features/history/format.ts';
import { StateDocument } from '../cluster/state.ts';
import { bounded } from '../features/history/bound.ts';
import { addToHistory, type Happening } from '../features/history/record.ts';
import { Batch } from '../util/batch.ts';
import type { Cluster, GuardContext } from '../admission/feature.ts';

const GAP_MS = 500;
const EVENT_WRITERS = 4;
const MAX_WAITING_EVENTS = 2000;
const MAX_WAITING_FINDINGS = 20_000;

/** Its keys are the Events' names. */
export function eventRecorder({ client }: Cluster, { onStateError }: GuardContext): Batch<Notice> {
  const onError = (error: unknown): void => onStateError('events', error);
  return new Batch<Notice>({
    gapMs: GAP_MS,
    capacity: MAX_WAITING_EVENTS,
    onError,
    async write(tallies) {
      const queue = tallies.entries();
      const work = async (): Promise<void> => {
        for (const [name, tally] of queue) {
          await writeEvent(client, name, tally).catch((error: unknown) => {
            // An Event that is refused would be refused again.
            if (!hasStatus(error, 400, 403, 404, 422)) throw error;
            onError(error);
          });
          tallies.delete(name);
        }
      };
      const results = await Promise.allSettled(Array.from({ length: EVENT_WRITERS }, work));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    },
  });
}

export function historyRecorder(
  { client, namespace }: Cluster,
  { onStateError }: GuardContext,
): Batch<Happening> {
  const document = new StateDocument(client, namespace, HISTORY);
  const onError = (error: unknown): void => onStateError('history', error);
  return new Batch<Happening>({
    gapMs: GAP_MS,
    capacity: MAX_WAITING_FINDINGS,
    weigh: (happening) => ('findings' in happening ? happening.findings.length : 1),
    onError,
    async write(tallies) {
      const happenings = [...tallies.values()];
      await document.update(async (history) => bounded(await addToHistory(history, happenings)), onError);
    },
  });
}
