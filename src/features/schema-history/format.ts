import { isObject } from '../../util/json.ts';
import type { StateFormat } from '../../cluster/state.ts';

/** The schemas that one CRD has had. */
export interface PastSchemas {
  uid: string;
  /** The last generation that was seen being replaced. */
  generation: number;
  /** Fingerprints, in the order of their first use. */
  schemas: string[];
}

/** Together these keep the ConfigMap under 650 KB. */
export const MAX_CRDS = 2000;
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

export function remember(state: PastSchemas[], added: PastSchemas): PastSchemas[] {
  const others = state.filter(({ uid }) => uid !== added.uid);
  return [...others, pastOf(added.uid, [...state, added])].slice(-MAX_CRDS);
}
