// What managedFields tell about edits, and how a restore leaves them so that Helm and server-side apply go on working.
import type { ManagedFieldsEntry, ObjectMeta } from '../../../crd/types.ts';
import { isObject, type JsonObject, own, sameJson } from '../../../util/json.ts';
import { parseExact } from '../../../util/exact-json.ts';

export type Entry = ManagedFieldsEntry & { fieldsType?: string; fieldsV1?: JsonObject };

/** Owns what a restore has written until it is handed back, so an entry of this name marks unfinished work. */
export const RESTORER = 'crd-guard-restore';

/**
 * Remembers which snapshots an object was restored from, so that a rerun does not bring back what was removed
 * since. It owns an annotation that does not exist: the object's content stays as it was.
 */
const RECEIPTS = 'crd-guard-restored';

export function sameManager(a: Entry, b: Entry): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
}

/** The entries that own something at one place in an object, as a walk goes down to it. */
export class Claims {
  private constructor(private readonly nodes: { entry: Entry; fields: JsonObject; isInherited?: true }[]) {}

  static of(entries: Entry[] = []): Claims {
    return new Claims(entries.map((entry) => ({ entry, fields: entry.fieldsV1 ?? {} })));
  }

  /** The entries that name this very place. The fields of an atomic list or map are never named. */
  get exact(): Entry[] {
    return this.nodes.filter((node) => !node.isInherited && isMember(node.fields)).map(({ entry }) => entry);
  }

  /** Also those that own a part of it, or the atomic value that holds it. */
  get all(): Entry[] {
    return this.nodes.map(({ entry }) => entry);
  }

  field(name: string, isAtomic: boolean): Claims {
    return this.below(isAtomic, (fields) => own(fields, `f:${name}`));
  }

  item(item: unknown): Claims {
    const isKeyOf = (key: string): boolean =>
      key.startsWith('k:') &&
      isObject(item) &&
      Object.entries(parseExact(key.slice(2)) as JsonObject).every(([name, value]) =>
        sameJson(own(item, name), value),
      );
    return this.below(true, (fields) => Object.entries(fields).find(([key]) => isKeyOf(key))?.[1]);
  }

  private below(isAtomic: boolean, child: (fields: JsonObject) => unknown): Claims {
    return new Claims(
      this.nodes.flatMap((node) => {
        if (node.isInherited || (isAtomic && isLeaf(node.fields))) return { ...node, isInherited: true };
        const fields = child(node.fields);
        return isObject(fields) ? { entry: node.entry, fields } : [];
      }),
    );
  }
}

export function isUnfinished({ managedFields = [] }: ObjectMeta): boolean {
  return managedFields.some(({ manager }) => manager === RESTORER);
}

/** The entries with the restorer's fields given to whichever of `former` owned them. The rest is left unowned. */
export function handBack(entries: Entry[], former: Entry[]): Entry[] {
  const taken = new Set(entries.filter(({ manager }) => manager === RESTORER).flatMap(membersOf));
  return former
    .filter(({ manager }) => manager !== RESTORER)
    .reduce(
      (result, entry) =>
        grant(
          result,
          entry,
          membersOf(entry).filter((member) => taken.has(member)),
        ),
      entries.filter(({ manager }) => manager !== RESTORER),
    );
}

export function hasReceipt({ managedFields = [] }: ObjectMeta, receipt: string): boolean {
  return managedFields.some(
    (entry) => entry.manager === RECEIPTS && membersOf(entry).includes(receiptMember(receipt)),
  );
}

export function withReceipts(entries: Entry[], receipts: string[], apiVersion: string): Entry[] {
  // The API server folds old Update entries together, and never an Apply entry.
  const entry = { manager: RECEIPTS, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1' };
  return grant(entries, entry, receipts.map(receiptMember));
}

/** The receipt of a copy that was made without its reference to this owner, so that a later run can link them. */
export const unlinkedFrom = (ownerUid: string): string => `unlinked-${ownerUid}`;

export function withoutReceipts(entries: Entry[], receipts: string[]): Entry[] {
  const spent = new Set(receipts.map(receiptMember));
  return entries.flatMap((entry) => {
    if (entry.manager !== RECEIPTS) return entry;
    const members = membersOf(entry).filter((member) => !spent.has(member));
    return members.length > 0 ? { ...entry, fieldsV1: fieldsOf(members) } : [];
  });
}

function receiptMember(receipt: string): string {
  return JSON.stringify(['f:metadata', 'f:annotations', `f:restored.crd-guard.dev/${receipt}`]);
}

function grant(entries: Entry[], to: Entry, members: string[]): Entry[] {
  if (members.length === 0) return entries;
  const present = entries.find(
    (entry) => sameManager(entry, to) && (to.operation === 'Apply' || entry.apiVersion === to.apiVersion),
  );
  if (!present) return [...entries, { ...to, fieldsV1: fieldsOf(members) }];
  const fieldsV1 = fieldsOf([...membersOf(present), ...members]);
  return entries.map((entry) => (entry === present ? { ...present, fieldsV1 } : entry));
}

const isLeaf = (fields: JsonObject): boolean => Object.keys(fields).length === 0;

/** In a field set `{}` owns the field itself, which beside children is written `".": {}`. */
const isMember = (fields: JsonObject): boolean => isLeaf(fields) || '.' in fields;

/** Each owned path, as JSON text. */
function membersOf({ fieldsV1 = {} }: Entry): string[] {
  const walk = (fields: JsonObject, path: string[]): string[] => [
    ...(path.length > 0 && isMember(fields) ? [JSON.stringify(path)] : []),
    ...Object.entries(fields).flatMap(([key, child]) =>
      key !== '.' && isObject(child) ? walk(child, [...path, key]) : [],
    ),
  ];
  return walk(fieldsV1, []);
}

function fieldsOf(members: string[]): JsonObject {
  const root: JsonObject = {};
  const nodes = members.map((member) =>
    (JSON.parse(member) as string[]).reduce((node, key) => (node[key] ??= {}) as JsonObject, root),
  );
  for (const node of nodes) if (!isLeaf(node)) node['.'] = {};
  return root;
}
