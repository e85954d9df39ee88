import type { CrdUpdate } from '../crd/update.ts';
import { convertsByWebhook, versionSlot } from '../crd/versions.ts';
import { coerce } from '../schema/coerce.ts';
import type { Place } from '../schema/compare.ts';
import { requiredFields, uniqueBy } from '../schema/constraints.ts';
import { defaultOf } from '../schema/defaults.ts';
import { formatPath } from '../schema/path.ts';
import { isObject, own, sameJson } from '../util/json.ts';
import { fieldSlot, impliedFields, type Slot, slotAt } from '../schema/slot.ts';
import { admits } from '../schema/value-types.ts';
import { type Rejection, validationRule } from './shared/validation-rule.ts';
import type { Observation, Probe, ProbeTools, Rule } from './types.ts';

const KEYWORDS = ['required', 'x-kubernetes-embedded-resource', 'properties'] as const;

const inSchema = validationRule('required-added', KEYWORDS, (place) =>
  admits(place.before.schema, 'object') ? [...newlyRequired(place), ...invalidDefaults(place)] : [],
);

export const requiredAdded: Rule = {
  ...inSchema,
  *onUpdate(update, memory) {
    yield* inSchema.onUpdate?.(update, memory) ?? [];
    yield* defaultsInvalidElsewhere(update);
  },
};

/** An object gets the defaults of the version that it is stored in, and with no conversion the others validate them. */
function* defaultsInvalidElsewhere({ after, versions }: CrdUpdate): Generator<Observation> {
  const stored = versions.find(({ before }) => before.storage);
  const others = after.spec.versions.filter((version) => version.served && version !== stored?.after);
  if (!stored || others.length === 0 || convertsByWebhook(after)) return;
  for (const place of stored.changed) {
    for (const [field, slot] of newDefaults(place)) {
      const path = { parent: place, step: field };
      for (const other of others) {
        const there = slotAt(versionSlot(after, other), path);
        if (!there || sameJson(there.schema, slot.schema)) continue;
        const filled = { ...there, schema: { ...there.schema, default: defaultOf(slot) } };
        yield {
          version: other.name,
          path: formatPath(path),
          message: { key: 'default-invalid' },
          silent: 'unless-used',
          probe: { version: stored.name, path: place, harm: 'missing', prepare: needsField(field, filled) },
        };
      }
    }
  }
}

function* newDefaults({ gainsDefault, before, after }: Place): Generator<[string, Slot]> {
  if (!gainsDefault) return;
  for (const field in after.schema.properties) {
    const slot = fieldSlot(after, field);
    if (slot?.schema.default != null && fieldSlot(before, field)?.schema.default == null) yield [field, slot];
  }
}

/** Affects the values that leave a field to a default that its slot rejects. */
function needsField(field: string, slot: Slot): Probe['prepare'] {
  return async (tools) => {
    const isRejected = await rejectsDefault(slot, tools);
    return (value) => isRejected && isObject(value) && !Object.hasOwn(value, field);
  };
}

function* newlyRequired({ parent, before, after }: Place): Generator<Rejection> {
  const known = new Set(requiredFields(before.schema));
  for (const field of requiredFields(after.schema)) {
    const slot = fieldSlot(after, field);
    const alwaysPresent = slot?.schema.default != null || (!parent && own(impliedFields(after), field));
    if (alwaysPresent || known.has(field)) continue;
    const survives = (value: unknown): boolean =>
      value !== undefined && slot !== undefined && (value !== null || slot.schema.nullable === true);
    yield {
      field,
      message: { key: 'required' },
      harm: 'missing',
      prepare: () => (value) => isObject(value) && !survives(own(value, field)),
    };
  }
}

/**
 * A default that its own schema rejects leaves objects no choice but to set the field. The API server
 * refuses such a CRD, but it does not check defaults inside a map, nor that their items are unique.
 */
function* invalidDefaults(place: Place): Generator<Rejection> {
  for (const [field, slot] of newDefaults(place)) {
    if (!isInsideMap(place) && !uniqueBy(slot.schema)) continue;
    yield {
      field,
      message: { key: 'default-invalid' },
      harm: 'missing',
      silent: 'unless-used',
      prepare: needsField(field, slot),
    };
  }
}

function isInsideMap(place: Place): boolean {
  for (let at: Place | undefined = place; at; at = at.parent) if (typeof at.step === 'object') return true;
  return false;
}

async function rejectsDefault(slot: Slot, { validator }: ProbeTools): Promise<boolean> {
  const value = coerce(slot.schema.default, slot);
  if (!(await validator(slot.schema))(value)) return true;
  for (const rule of slot.schema['x-kubernetes-validations'] ?? []) {
    const program = (await import('../schema/cel/index.ts')).compileCelRule(rule, slot.schema, false);
    if ('evaluate' in program && program.evaluate(value) === 'fail') return true;
  }
  return false;
}
