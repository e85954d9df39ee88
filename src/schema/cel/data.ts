import { parseDate, parseDateTime, parseDuration } from '../formats/time.ts';
import { isObject, own, type JsonObject } from '../../util/json.ts';
import type { Schema } from '../types.ts';
import { dynamic, fail, parsedOnce, spend, unknown } from './evaluation.ts';
import { Box, mismatch, type List, type Mapping, type Value } from './values.ts';

// An object's JSON as CEL values, typed by its schema and converted only as far as a rule reads.

const STRING: Schema = { type: 'string' };
const METADATA: Schema = { type: 'object', properties: { name: STRING, generateName: STRING } };
const resourceSchemas = new WeakMap<Schema, Schema>();

/** A resource shows its type and its name to rules, whether or not the schema declares them. */
export function asResource(schema: Schema): Schema {
  let resource = resourceSchemas.get(schema);
  if (!resource) {
    const properties = { ...schema.properties, apiVersion: STRING, kind: STRING, metadata: METADATA };
    resourceSchemas.set(schema, (resource = { type: 'object', properties }));
  }
  return resource;
}

const ESCAPES: Record<string, string> = { underscores: '__', dot: '.', dash: '-', slash: '/' };
const RESERVED =
  /^__(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)__$/;

/** The property that a rule means by a field name, such as `a-b` by `a__dash__b`. */
export function propertyName(field: string): string {
  if (!field.includes('__')) return field;
  spend(20 + field.length);
  return (
    RESERVED.exec(field)?.[1] ??
    field.replace(/__([^_]+)__/g, (all, name: string) => own(ESCAPES, name) ?? all)
  );
}

export class DataList implements List {
  readonly kind = 'list';
  readonly size: number;
  readonly schema: Schema;
  private readonly json: unknown[];

  constructor(json: unknown[], schema: Schema) {
    this.json = json;
    this.size = json.length;
    this.schema = schema;
  }

  at(index: number): Value {
    return toValue(this.json[index], this.schema.items ?? {});
  }
}

function keysOf(json: JsonObject): string[] {
  const keys = Object.keys(json);
  // V8 sorts the keys of a large object each time they are listed.
  spend(keys.length * (keys.length > 100 ? 20 : 2));
  return keys;
}

/** An object with `additionalProperties`: keys are not escaped, and null is a value. */
class DataMap implements Mapping {
  readonly kind = 'map';
  private readonly json: JsonObject;
  private readonly valueSchema: Schema;

  constructor(json: JsonObject, valueSchema: Schema) {
    this.json = json;
    this.valueSchema = valueSchema;
  }

  size(): number {
    return this.keys().length;
  }

  keys(): string[] {
    return keysOf(this.json);
  }

  get(key: Value): Value | undefined {
    if (typeof key !== 'string') return mismatch(key);
    spend(3 + (key.length >> 4));
    const json = own(this.json, key);
    return json === undefined ? undefined : toValue(json, this.valueSchema);
  }
}

/** An object with `properties`: a null field counts as absent. */
export class DataObject implements Mapping {
  readonly kind = 'map';
  readonly json: JsonObject;
  private readonly schema: Schema;

  constructor(json: JsonObject, schema: Schema) {
    this.json = json;
    this.schema = schema;
  }

  size(): number {
    return keysOf(this.json).length;
  }

  /** Only a rule that hides the object's type behind `dyn` can list them. */
  keys(): string[] {
    return keysOf(this.json).map((key) => (/^[a-z]\w*$/i.test(key) && this.declares(key) ? key : unknown()));
  }

  get(key: Value): Value | undefined {
    return typeof key === 'string' ? this.property(propertyName(key)) : mismatch(key);
  }

  declares(name: string): boolean {
    return own(this.schema.properties, name) !== undefined;
  }

  property(name: string): Value | undefined {
    spend(2);
    // The API server refuses a rule that names an undeclared field, so this is no fault of the object.
    const schema = own(this.schema.properties, name) ?? unknown();
    const json = own(this.json, name);
    return json == null ? undefined : toValue(json, schema);
  }
}

function timestamp(time: { nanos: bigint; offset: number } | undefined): Value {
  return new Box('timestamp', time ?? fail());
}

const FORMATTED: Record<string, (text: string) => Value> = {
  duration: parsedOnce((text) => new Box('duration', parseDuration(text) ?? fail())),
  date: parsedOnce((text) => timestamp({ nanos: parseDate(text) ?? fail(), offset: 0 })),
  'date-time': parsedOnce((text) => timestamp(parseDateTime(text))),
  // The format admits standard base64, but rules decode the URL alphabet, so `+` and `/` are errors.
  byte: parsedOnce(
    (text) =>
      text.length % 4 === 0 && /^[\w-]*={0,2}$/.test(text)
        ? new Box('bytes', Buffer.from(text, 'base64url').toString('latin1'))
        : fail(),
    20,
    0.25,
  ),
};

function toInt(json: unknown): Value {
  if (typeof json !== 'number' || !Number.isInteger(json)) return fail();
  spend(2);
  return Number.isSafeInteger(json) ? BigInt(json) : new Box('roundedInt', json);
}

function toMapping(json: JsonObject, schema: Schema): Mapping {
  if (schema['x-kubernetes-embedded-resource']) return new DataObject(json, asResource(schema));
  const values = schema.additionalProperties;
  return typeof values === 'object' ? new DataMap(json, values) : new DataObject(json, schema);
}

export function toValue(json: unknown, schema: Schema): Value {
  if (json === null) return schema.nullable ? null : fail();
  if (schema['x-kubernetes-int-or-string']) return dynamic(typeof json === 'string' ? json : toInt(json));
  switch (schema.type) {
    case 'string': {
      if (typeof json !== 'string') return fail();
      const convert = schema.format && own(FORMATTED, schema.format);
      if (!convert) return json;
      spend(4 + (json.length >> 4));
      return convert(json);
    }
    case 'object':
      return isObject(json) ? toMapping(json, schema) : fail();
    case 'array':
      return Array.isArray(json) ? new DataList(json, schema) : fail();
    case 'integer':
      return toInt(json);
    case 'number':
      return typeof json === 'number' ? json : fail();
    case 'boolean':
      return typeof json === 'boolean' ? json : fail();
    default:
      return new Box('unreadable', undefined);
  }
}
