import { own } from '../util/json.ts';
import { ITEMS, lineage, type Path } from './path.ts';
import type { Schema } from './types.ts';
import { FREE_FORM, NO_VALUE } from './value-types.ts';

/**
 * What the API server does with the value at one place in an object. A schema node does not say it all:
 * a list passes preserve-unknown-fields on to its items, and a resource keeps fields that nothing declares.
 * Where the functions below return undefined, the value is pruned.
 */
export interface Slot {
  schema: Schema;
  /** What becomes of undeclared fields: pruned, kept at this level, or kept at every level below. */
  unknownFields: 'pruned' | 'kept' | 'kept-throughout';
  role: 'resource' | 'metadata' | undefined;
}

const STRING: Schema = { type: 'string' };
const INTEGER: Schema = { type: 'integer' };
const STRING_MAP: Schema = { type: 'object', additionalProperties: STRING };
const OBJECT_LIST: Schema = { type: 'array', items: { type: 'object' } };

const RESOURCE_FIELDS: Record<string, Schema> = {
  apiVersion: STRING,
  kind: STRING,
  metadata: { type: 'object' },
};

/** Metadata passes through Go's ObjectMeta, which keeps these fields and no others, whatever the schema says. */
const METADATA_FIELDS: Record<string, Schema> = {
  name: STRING,
  generateName: STRING,
  namespace: STRING,
  selfLink: STRING,
  uid: STRING,
  resourceVersion: STRING,
  generation: INTEGER,
  creationTimestamp: STRING,
  deletionTimestamp: STRING,
  deletionGracePeriodSeconds: INTEGER,
  labels: STRING_MAP,
  annotations: STRING_MAP,
  ownerReferences: OBJECT_LIST,
  finalizers: { type: 'array', items: STRING },
  managedFields: OBJECT_LIST,
};

const UNTOUCHED: Slot = { schema: FREE_FORM, unknownFields: 'kept-throughout', role: undefined };

/** `neverPruned` is a CRD's `spec.preserveUnknownFields`, which lets a version do without a schema. */
export function rootSlot(schema: Schema | undefined, neverPruned: boolean): Slot {
  const start = neverPruned ? 'kept-throughout' : 'pruned';
  return { ...slotBelow(start, schema ?? { type: 'object' }), role: 'resource' };
}

/** The fields that a slot has without declaring them. */
export function impliedFields({ role }: Slot): Record<string, Schema> | undefined {
  return role && (role === 'resource' ? RESOURCE_FIELDS : METADATA_FIELDS);
}

export function fieldSlot(slot: Slot, name: string): Slot | undefined {
  const declared = own(slot.schema.properties, name);
  const implied = own(impliedFields(slot), name);
  if (implied) {
    const role = name === 'metadata' ? 'metadata' : undefined;
    const values = slot.schema.additionalProperties;
    const schema = declared ?? (typeof values === 'object' ? values : undefined) ?? implied;
    return { schema, unknownFields: 'kept-throughout', role };
  }
  if (!declared || slot.role === 'metadata') return otherFieldsSlot(slot);
  return slotBelow(slot.unknownFields, declared);
}

/** The slot of each field that is neither declared nor implied. */
export function otherFieldsSlot({ schema, unknownFields, role }: Slot): Slot | undefined {
  if (role === 'metadata') return undefined;
  const values = schema.additionalProperties;
  if (values == null) return unknownFields === 'pruned' ? undefined : UNTOUCHED;
  // `true` keeps the keys, but it is no schema for the values, so objects under them are emptied.
  return slotBelow(unknownFields, values === true ? FREE_FORM : values || NO_VALUE);
}

export function itemsSlot({ schema, unknownFields }: Slot): Slot {
  if (unknownFields === 'pruned') return slotBelow(unknownFields, schema.items ?? FREE_FORM);
  return schema.items ? { ...slotBelow(unknownFields, schema.items), unknownFields } : UNTOUCHED;
}

/** The slot at a path below a root, unless something on the way is pruned. */
export function slotAt(root: Slot, path: Path): Slot | undefined {
  let slot: Slot | undefined = root;
  for (const { step } of lineage(path)) {
    if (step === ITEMS) slot = itemsSlot(slot);
    else slot = typeof step === 'string' ? fieldSlot(slot, step) : otherFieldsSlot(slot);
    if (!slot) return undefined;
  }
  return slot;
}

function slotBelow(parent: Slot['unknownFields'], schema: Schema): Slot {
  const here = schema['x-kubernetes-preserve-unknown-fields'] ? 'kept' : 'pruned';
  return {
    schema,
    unknownFields: parent === 'kept-throughout' ? parent : here,
    role: schema['x-kubernetes-embedded-resource'] ? 'resource' : undefined,
  };
}
