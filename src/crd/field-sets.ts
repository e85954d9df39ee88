// What `managedFields` tell about an object: who owns which of its fields, and when it was written.
import { ITEMS, lineage, type Path, type PathStep } from '../schema/path.ts';
import { isObject, type JsonObject } from '../util/json.ts';
import { entriesOwning } from './managed-fields.ts';
import type { Crd, KubeObject, ManagedFieldsEntry } from './types.ts';

/** What one manager owns of one value. */
export interface Share {
  /** Tells apart the values that a path with wildcards stands for. */
  instance: string;
  /** Its keys are the fields or items that the manager owns there. */
  fields: JsonObject;
}

export function sharesAt(entry: ManagedFieldsEntry & { fieldsV1?: JsonObject }, path: Path): Share[] {
  let shares: Share[] = [{ instance: '', fields: entry.fieldsV1 ?? {} }];
  for (const { step } of lineage(path)) {
    shares = shares.flatMap(({ instance, fields }) =>
      Object.entries(fields).flatMap(([key, below]) =>
        isObject(below) && follows(key, step) ? [{ instance: `${instance}\n${key}`, fields: below }] : [],
      ),
    );
  }
  return shares;
}

/** A field's key starts with `f:`, and an item's with `k:`, `v:` or `i:`. */
function follows(key: string, step: PathStep): boolean {
  if (step === ITEMS) return /^[kvi]:/.test(key);
  if (typeof step === 'string') return key === `f:${step}`;
  return key.startsWith('f:') && !step.except.includes(key.slice(2));
}

/** Whether the object is sure to have been written under the CRD's present versions. Times are whole seconds. */
export function wasWrittenUnder(crd: Crd, { metadata }: KubeObject): boolean {
  if (crd.metadata.generation === 1) return true;
  const changes = entriesOwning(crd.metadata, 'spec', 'versions').map(({ time }) => time);
  const writes = [metadata.creationTimestamp, ...(metadata.managedFields ?? []).map(({ time }) => time)];
  return (
    changes.length > 0 && writes.some((write) => write && changes.every((change) => change && write > change))
  );
}
