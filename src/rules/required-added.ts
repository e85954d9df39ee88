import { coerce } from '../schema/coerce.ts';
import type { Place } from '../schema/compare.ts';
import { requiredFields, uniqueBy } from '../schema/constraints.ts';
import { isObject, own } from '../util/json.ts';
import { fieldSlot, impliedFields, type Slot } from '../schema/slot.ts';
import { admits } from '../schema/value-types.ts';
import { type Rejection, validationRule } from './shared/validation-rule.ts';
import type { ProbeTools, Rule } from './types.ts';

const KEYWORDS = ['required', 'x-kubernetes-embedded-resource', 'properties'] as const;

export const requiredAdded: Rule = validationRule('required-added', KEYWORDS, (place) =>
  admits(place.before.schema, 'object') ? [...newlyRequired(place), ...invalidDefaults(place)] : [],
);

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
  if (!place.gainsDefault) return;
  for (const field in place.after.schema.properties) {
    const slot = fieldSlot(place.after, field);
    if (slot?.schema.default == null || fieldSlot(place.before, field)?.schema.default != null) continue;
    if (!isInsideMap(place) && !uniqueBy(slot.schema)) continue;
    yield {
      field,
      message: { key: 'default-invalid' },
      harm: 'missing',
      silent: 'unless-used',
      async prepare(tools) {
        const isRejected = await rejectsDefault(slot, tools);
        return (value) => isRejected && isObject(value) && !Object.hasOwn(value, field);
      },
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
