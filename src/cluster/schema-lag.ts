// The API server answers a CRD's update before it serves the objects by the new schema. Until then, a list is pruned
// and defaulted by the old one. No API shows which schema a list went through, so only time can tell.
import { entriesOwning } from '../crd/managed-fields.ts';
import type { Crd, ObjectMeta } from '../crd/types.ts';
import type { CrdWatch } from './crd-watch.ts';

/** The lag is a few milliseconds on an idle API server, and passes a second on one that is short of CPU. */
const LAG_MS = 2000;
/** `managedFields` have whole seconds. */
const STAMP_MS = 1000;

interface Generation {
  number: number;
  /** By `Date.now()`. */
  servedAt: number;
}

/** Knows from when a list shows a CRD's present schema. */
export class SchemaLag {
  private readonly byUid = new Map<string | undefined, Generation>();

  /** A watch gives the time of each change, and is itself late when the API server is. */
  constructor(crds?: CrdWatch) {
    crds?.subscribe({
      changed: (metadata) => void this.note(metadata),
      deleted: ({ uid }) => void this.byUid.delete(uid),
    });
  }

  /** By `Date.now()`. It is in the past for all but a CRD that has just changed. */
  servedAt({ metadata }: Crd): number {
    return this.note(metadata).servedAt;
  }

  private note(metadata: ObjectMeta): Generation {
    const { uid, generation: number = 1 } = metadata;
    const known = this.byUid.get(uid);
    if (known && known.number === number) return known;
    const changedAt = known && known.number < number ? Date.now() : stampOf(metadata);
    const generation = { number, servedAt: number > 1 ? changedAt + LAG_MS : 0 };
    if (!known || known.number < number) this.byUid.set(uid, generation);
    return generation;
  }
}

function stampOf(metadata: ObjectMeta): number {
  const times = entriesOwning(metadata, 'spec').map(({ time = '' }) => Date.parse(time) || 0);
  return Math.min(Date.now(), Math.max(0, ...times) + STAMP_MS);
}
