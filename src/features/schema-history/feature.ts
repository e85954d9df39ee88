import type { Feature, GuardContext } from '../../admission/feature.ts';
import { followState } from '../../cluster/follow-state.ts';
import { StateDocument } from '../../cluster/state.ts';
import { schemaFingerprint } from '../../crd/fingerprint.ts';
import type { Crd } from '../../crd/types.ts';
import { labelledDowngrade } from '../../rules/helm-downgrade.ts';
import { Batch } from '../../util/batch.ts';
import { rest, waitUntil } from '../../util/retry.ts';
import { MAX_UID, pastOf, type PastSchemas, recallFrom, remember, SCHEMAS } from './format.ts';

/** Short, since the rollback may reach another replica right after the upgrade. */
const GAP_MS = 20;
/** How many records may wait in memory while writes fail. */
const MAX_UNWRITTEN = 5000;
/** How long a review may wait for state that is on its way: well within the shortest timeout, of 1 s. */
const CATCH_UP_MS = 400;
/** `managedFields` gives times in whole seconds, by another machine's clock. */
const JUST_NOW_MS = 3000;

/**
 * Remembers the schemas of CRDs, to tell when one goes back. It learns from the old side of a review: that was
 * really in the cluster, while the new side may yet be refused by others.
 */
export function schemaHistory(context: GuardContext): Feature {
  const { cluster, onStateError } = context;
  if (!cluster) return {};
  const document = new StateDocument(cluster.client, cluster.namespace, SCHEMAS);
  const onError = (error: unknown): void => onStateError('schemas', error);
  let stored: PastSchemas[] = [];
  let unwritten: PastSchemas[] = [];
  const known = (uid: string): PastSchemas => pastOf(uid, stored.concat(unwritten));

  const batch = new Batch<PastSchemas>({
    gapMs: GAP_MS,
    capacity: MAX_UNWRITTEN,
    onError,
    async write(waiting) {
      const records = [...waiting.values()].map(({ value }) => value);
      stored = await document.update((state) => remember(state, records), onError);
      unwritten = unwritten.filter((record) => !records.includes(record));
    },
  });
  const read = async (signal: AbortSignal): Promise<void> => {
    stored = await document.read(signal);
  };
  const firstRead = followState(cluster, SCHEMAS.name, read, onError);
  const ready = Promise.race([firstRead, rest(CATCH_UP_MS, context.stopping)]);

  /** Waits for word of the update before this one, if another replica has only just reviewed it. */
  async function catchUp(crd: Crd, { uid, generation }: CrdGeneration): Promise<void> {
    const end = performance.now() + CATCH_UP_MS;
    await ready;
    if (!wasJustWritten(crd)) return;
    await waitUntil(() => known(uid).generation >= generation - 1, {
      everyMs: 5,
      forMs: end - performance.now(),
    });
  }

  return {
    async recall(before, after) {
      const revision = replacedRevision(before, after);
      // A label that goes down says it all.
      if (!revision || labelledDowngrade(before, after)) return {};
      await catchUp(before, revision);
      return recallFrom(stored.concat(unwritten), before, after);
    },
    observe({ request, outcome, change }) {
      if (change?.type !== 'update' || request.dryRun || outcome === 'denied') return;
      const { before, after, memory } = change;
      const revision = replacedRevision(before, after);
      if (!revision) return;
      // After the reply.
      setImmediate(() => {
        if (known(revision.uid).generation === revision.generation) return;
        // What a return goes to is the older of the two, so that going forward again is not taken for another.
        const inOrder = memory?.isReturn || labelledDowngrade(before, after) ? [after, before] : [before];
        const record = { ...revision, schemas: [...new Set(inOrder.map(schemaFingerprint))] };
        unwritten = [...unwritten, record].slice(-MAX_UNWRITTEN);
        batch.add(`${record.uid} ${record.generation}`, () => record);
      });
    },
    stop: () => batch.stop(),
  };
}

type CrdGeneration = Pick<PastSchemas, 'uid' | 'generation'>;

/** The API server has raised the generation by the time of the review if, and only if, the spec changes. */
function replacedRevision({ metadata: { uid, generation } }: Crd, after: Crd): CrdGeneration | undefined {
  if (typeof uid !== 'string' || uid.length > MAX_UID || typeof generation !== 'number') return undefined;
  return Number.isSafeInteger(generation) && generation !== after.metadata.generation
    ? { uid, generation }
    : undefined;
}

function wasJustWritten({ metadata: { managedFields } }: Crd): boolean {
  return (
    Array.isArray(managedFields) &&
    managedFields.some((entry) => Math.abs(Date.now() - Date.parse(entry?.time ?? '')) < JUST_NOW_MS)
  );
}
