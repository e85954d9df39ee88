import type { StateFormat } from '../../cluster/state.ts';
import { schemaFingerprint } from '../../crd/fingerprint.ts';
import type { Crd } from '../../crd/types.ts';
import type { Memory } from '../../rules/types.ts';
import { isObject } from '../../util/json.ts';

/** The schemas that one CRD has had. */
export interface PastSchemas {
  uid: string;
  /** The last generation that was seen being replaced. */
  generation: number;
  /** Fingerprints, in the order of their first use. */
  schemas: string[];
}

/** A ConfigMap holds 1 MiB. This is 3,500 CRDs with full histories, and about 9,000 with short ones. */
const MAX_STATE_BYTES = 900_000;
export const MAX_UID = 64;
const MAX_SCHEMAS = 16;

/** The CRD that changed last comes last. */
export const SCHEMAS: StateFormat<PastSchemas[]> = {
  name: 'crd-guard-schemas',
  version: 1,
  empty: () => [],
  isValid: (value): value is PastSchemas[] => Array.isArray(value) && value.every(isPastSchemas),
};

function isPastSchemas(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { uid, generation, schemas } = value;
  return (
    typeof uid === 'string' &&
    typeof generation === 'number' &&
    Array.isArray(schemas) &&
    schemas.every((schema) => typeof schema === 'string')
  );
}

export function pastOf(uid: string, records: PastSchemas[]): PastSchemas {
  const own = records.filter((record) => record.uid === uid);
  return {
    uid,
    generation: Math.max(0, ...own.map(({ generation }) => generation)),
    schemas: [...new Set(own.flatMap(({ schemas }) => schemas))].slice(-MAX_SCHEMAS),
  };
}

/** Whether an update goes to schemas that the CRD had before its present ones. */
export function recallFrom(records: PastSchemas[], before: Crd, after: Crd): Memory {
  const { schemas } = pastOf(before.metadata.uid ?? '', records);
  const target = schemas.length > 0 ? schemas.indexOf(schemaFingerprint(after)) : -1;
  if (target < 0) return {};
  const current = schemas.indexOf(schemaFingerprint(before));
  return { hadSchemasBefore: current < 0 || target < current };
}

/** Adds records, and forgets the CRDs that changed longest ago if room runs out. */
export function remember(state: PastSchemas[], added: PastSchemas[]): PastSchemas[] {
  const byUid = new Map(state.map((record) => [record.uid, record]));
  for (const record of added) {
    const earlier = byUid.get(record.uid);
    byUid.delete(record.uid);
    byUid.set(record.uid, earlier ? pastOf(record.uid, [earlier, record]) : record);
  }
  let size = 0;
  const fits = (record: PastSchemas): boolean =>
    (size += Buffer.byteLength(JSON.stringify(record)) + 1) <= MAX_STATE_BYTES;
  return [...byUid.values()].reverse().filter(fits).reverse();
}
