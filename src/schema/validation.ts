import { Ajv, type AnySchema, type SchemaObject, type ValidateFunction } from 'ajv';
import { numberFormat, requiredFields, uniqueBy } from './constraints.ts';
import { stringFormat } from './formats.ts';
import { canonicalJson, isObject, own, sameJson } from '../util/json.ts';
import { compileRegex } from './regex.ts';
import type { Schema } from './types.ts';
import { admits, VALUE_TYPES } from './value-types.ts';

type Check = (value: never) => boolean;

/** The keywords that mean the same to Kubernetes and to ajv. Both count a string's length in code points. */
const SHARED = ['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'] as const;

/** The minor version of Kubernetes that began to check a format. Earlier ones ignore it. */
const FORMAT_SINCE: Record<string, number> = { k8sshortname: 35, k8slongname: 35, int32: 36, float: 36 };

/**
 * Compiles schemas as the API server validates them, CEL aside. Values must be coerced first.
 * ajv keeps all that it compiled, so a compiler lives only as long as the work that needs it.
 */
export function createCompiler(kubernetesMinor = Infinity): (schema: Schema) => ValidateFunction {
  const ajv = new Ajv({
    code: { optimize: false },
    strict: false,
    meta: false,
    validateSchema: false,
    ownProperties: true,
  });
  // Each holds a function for what Kubernetes reads its own way.
  for (const type of ['string', 'number', 'array', undefined] as const) {
    const validate = (checks: Check[], value: unknown): boolean =>
      checks.every((check) => check(value as never));
    ajv.addKeyword({ keyword: `kubernetes-${type ?? 'any'}`, type, validate, errors: false });
  }
  return (schema) => ajv.compile(translate(schema, kubernetesMinor));
}

function translate(schema: Schema, minor: number): SchemaObject {
  const below = (child: Schema): SchemaObject => translate(child, minor);
  const formatName = schema.format?.replaceAll('-', '') ?? '';
  const format = minor >= (own(FORMAT_SINCE, formatName) ?? 0) ? formatName : '';
  const types = VALUE_TYPES.filter((type) => admits(schema, type));
  const untyped = types.length === VALUE_TYPES.length;
  const { additionalProperties: others, properties, items, not } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, below(field)] as const);
  const proto = fields.find(([name]) => name === '__proto__');
  const options = (list: Schema[] | undefined): AnySchema[] | undefined =>
    list?.length ? list.map(below) : undefined;

  const keywords = {
    ...Object.fromEntries(SHARED.map((keyword) => [keyword, schema[keyword]])),
    type: untyped ? undefined : types,
    required: requiredFields(schema),
    properties: Object.fromEntries(fields),
    // ajv skips a property of this name.
    patternProperties: proto && { '^__proto__$': proto[1] },
    additionalProperties: isObject(others) ? below(others) : others,
    items: items && below(items),
    allOf: options(schema.allOf),
    anyOf: options(schema.anyOf),
    oneOf: options(schema.oneOf),
    not: not && below(not),
    'kubernetes-string': present([patternCheck(schema), stringFormat(format)]),
    'kubernetes-number': present([
      rangeCheck(schema),
      multipleCheck(schema),
      numberFormat(schema.type, format),
    ]),
    'kubernetes-array': present([uniquenessCheck(schema)]),
    'kubernetes-any': present([enumCheck(schema)]),
  };
  // Only the type and the enum look at a null, and no enum admits it.
  const admitsNull = (untyped || Boolean(schema.nullable)) && !schema.enum?.length;
  const otherwise = Object.fromEntries(Object.entries(keywords).filter(([, value]) => value != null));
  return admitsNull ? { if: { type: 'null' }, else: otherwise } : otherwise;
}

function present(checks: (Check | undefined)[]): Check[] | undefined {
  const found = checks.filter((check) => check !== undefined);
  return found.length > 0 ? found : undefined;
}

function patternCheck({ pattern }: Schema): Check | undefined {
  if (!pattern) return undefined;
  const regex = compileRegex(pattern);
  return (text: string) => regex.test(text);
}

// The API server compares a whole number with a bound, and any number with a whole enum entry, as Go integers.

function rangeCheck({ minimum, maximum, exclusiveMinimum, exclusiveMaximum }: Schema): Check | undefined {
  if (minimum == null && maximum == null) return undefined;
  return (value: number) => {
    const asCompared = (bound: number): number => (Number.isInteger(value) ? Math.trunc(bound) : bound);
    const [low, high] = [asCompared(minimum ?? -Infinity), asCompared(maximum ?? Infinity)];
    return (
      (exclusiveMinimum ? value > low : value >= low) && (exclusiveMaximum ? value < high : value <= high)
    );
  };
}

function multipleCheck({ multipleOf: factor }: Schema): Check | undefined {
  if (factor == null) return undefined;
  return (value: number) => {
    if (Number.isInteger(value)) return factor >= 1 && value % Math.trunc(factor) === 0;
    const times = factor < 1 ? (1 / factor) * value : value / factor;
    return factor > 0 && Math.abs(times - Math.round(times)) < 1e-9 * Math.abs(times);
  };
}

function enumCheck({ enum: entries }: Schema): Check | undefined {
  if (!entries?.length) return undefined;
  return (value: unknown) =>
    value !== null &&
    entries.some(
      (entry) => sameJson(entry, value) || (typeof value === 'number' && Math.trunc(value) === entry),
    );
}

function uniquenessCheck(schema: Schema): Check | undefined {
  const keys = uniqueBy(schema);
  if (!keys) return undefined;
  const identity = (item: unknown): string =>
    canonicalJson(keys === 'value' || !isObject(item) ? item : keys.map((key) => own(item, key)));
  return (items: unknown[]) => new Set(items.map(identity)).size === items.length;
}
