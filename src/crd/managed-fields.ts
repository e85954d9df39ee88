import { isObject, type JsonObject, own } from '../util/json.ts';
import type { Crd, ManagedFieldsEntry, ObjectMeta } from './types.ts';
import { storageVersion, storedVersions } from './versions.ts';

type Entry = ManagedFieldsEntry & { fieldsV1?: JsonObject };

export function versionOf({ apiVersion = '' }: ManagedFieldsEntry): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}

/** The entries that own a field. */
export function entriesOwning({ managedFields }: ObjectMeta, ...path: string[]): ManagedFieldsEntry[] {
  const below = (fields: unknown, name: string): unknown =>
    isObject(fields) ? fields[`f:${name}`] : undefined;
  return (managedFields ?? []).filter(({ fieldsV1 }: Entry) => path.reduce<unknown>(below, fieldsV1));
}

/** The managers that own a field. */
export function ownersOf(metadata: ObjectMeta, ...path: string[]): string[] {
  return entriesOwning(metadata, ...path).map(({ manager = '' }) => manager);
}

/** The latest stamp of these entries, in milliseconds. A write is stamped, to the second, before admission sees it. */
export function lastStamp(entries: ManagedFieldsEntry[] = []): number | undefined {
  const stamps = entries.map(({ time = '' }) => Date.parse(time)).filter(Number.isFinite);
  return stamps.length > 0 ? Math.max(...stamps) : undefined;
}

/** The versions that entries may go on naming: the storage version, and served ones that are yet to succeed it. */
export function currentVersions(crd: Crd): Set<string> {
  const [storage = '', ...retired] = storedVersions(crd);
  const successors = crd.spec.versions
    .filter(({ name, served }) => served && !retired.includes(name) && age(name) > age(storage))
    .map(({ name }) => name);
  return new Set([storage, ...successors]);
}

/** Sorts as versions are released: v1alpha1, v1beta1, v1, v2alpha1. Other names have no place. */
function age(version: string): string {
  const [, major, stage = 'stable', minor = ''] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major ? major.padStart(10, '0') + stage + minor.padStart(10, '0') : '';
}

/** Gives the entries with old versions renamed to the storage version, or nothing when none names one. */
export function createRepair(crd: Crd): (metadata: ObjectMeta) => ManagedFieldsEntry[] | undefined {
  const current = currentVersions(crd);
  const apiVersion = `${crd.spec.group}/${storageVersion(crd)?.name}`;
  const isCurrent = (entry: Entry): boolean => current.has(versionOf(entry));
  return ({ managedFields = [] }) => {
    if (managedFields.every(isCurrent)) return undefined;
    // The API server keeps one entry for each key, so two that come to share one are merged.
    const byKey = new Map<string, Entry>();
    for (const old of managedFields) {
      const entry: Entry = isCurrent(old) ? old : { ...old, apiVersion };
      const key = JSON.stringify([entry.manager, entry.operation, entry.subresource, entry.apiVersion]);
      const twin = byKey.get(key);
      byKey.set(key, twin ? { ...entry, fieldsV1: union(twin.fieldsV1 ?? {}, entry.fieldsV1 ?? {}) } : entry);
    }
    return [...byKey.values()];
  };
}

/** In a field set `{}` owns the field itself, which beside children is written `".": {}`. */
function union(one: JsonObject, other: JsonObject): JsonObject {
  const merged = { ...one, ...other };
  for (const [key, left] of Object.entries(one)) {
    const right = own(other, key);
    if (!isObject(left) || !isObject(right)) continue;
    const isMixed = isEmpty(left) !== isEmpty(right);
    merged[key] = isMixed ? { '.': {}, ...left, ...right } : union(left, right);
  }
  return merged;
}

function isEmpty(fields: JsonObject): boolean {
  return Object.keys(fields).length === 0;
}
