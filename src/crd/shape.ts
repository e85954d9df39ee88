import { isObject, type JsonObject } from '../util/json.ts';
import { KEYWORDS, type SchemaShape, type Shape } from '../schema/keywords.ts';
import type { Crd } from './types.ts';

/** Input that is not a well-formed CRD. */
export class MalformedCrd extends Error {}

/** The API server reads no JSON nested deeper than this. */
export const MAX_JSON_DEPTH = 10_000;
/** Each field can become a finding. It takes nine bytes or more, and a CRD has at most 3 MiB. */
const MAX_FIELDS = 350_000;

const isString = (value: unknown): value is string => typeof value === 'string';
const isBoolean = (value: unknown): boolean => typeof value === 'boolean';
const listOf =
  (test: (item: unknown) => boolean) =>
  (value: unknown): boolean =>
    Array.isArray(value) && value.every(test);
const objectWith =
  (key: string) =>
  (value: unknown): boolean =>
    isObject(value) && isString(value[key]);

const SHAPES: Record<Shape | SchemaShape, [description: string, test: (value: unknown) => boolean]> = {
  string: ['a string', isString],
  number: ['a number', Number.isFinite],
  boolean: ['true or false', isBoolean],
  list: ['a list', Array.isArray],
  names: ['a list of strings', listOf(isString)],
  rules: ['a list of objects with a rule', listOf(objectWith('rule'))],
  any: ['anything', () => true],
  schema: ['an object', isObject],
  'schema-map': ['an object', isObject],
  'schema-list': ['a list', Array.isArray],
  'schema-or-boolean': ['an object, true or false', (value) => isObject(value) || isBoolean(value)],
};

/** Checks all that the rules rely on, so that a malformed CRD is refused and never misjudged. */
export function assertCrd(value: unknown): asserts value is Crd {
  const crd = required(value, 'the CRD', 'schema') as JsonObject;
  const metadata = required(crd['metadata'], 'metadata', 'schema') as JsonObject;
  required(metadata['name'], 'metadata.name', 'string');
  for (const key of ['labels', 'annotations']) optional(metadata[key], `metadata.${key}`, 'schema');

  const spec = required(crd['spec'], 'spec', 'schema') as JsonObject;
  required(spec['group'], 'spec.group', 'string');
  const scope = spec['scope'] ?? 'Cluster';
  if (scope !== 'Cluster' && scope !== 'Namespaced')
    throw new MalformedCrd('spec.scope must be Namespaced or Cluster');
  optional(spec['conversion'], 'spec.conversion', 'schema');
  optional(spec['preserveUnknownFields'], 'spec.preserveUnknownFields', 'boolean');
  const names = required(spec['names'], 'spec.names', 'schema') as JsonObject;
  for (const key of ['plural', 'kind']) required(names[key], `spec.names.${key}`, 'string');
  for (const key of ['shortNames', 'categories']) optional(names[key], `spec.names.${key}`, 'names');

  const versions = required(spec['versions'], 'spec.versions', 'list') as unknown[];
  if (versions.length === 0) throw new MalformedCrd('spec.versions must not be empty');
  let fields = 0;
  for (const [index, version] of versions.entries())
    fields += assertVersion(version, `spec.versions[${index}]`);
  if (fields > MAX_FIELDS) throw new MalformedCrd(`its schemas declare more than ${MAX_FIELDS} fields`);

  const status = optional(crd['status'], 'status', 'schema') as JsonObject | undefined;
  optional(status?.['storedVersions'], 'status.storedVersions', 'names');
}

/** Returns how many fields the version declares. */
function assertVersion(value: unknown, where: string): number {
  const version = required(value, where, 'schema') as JsonObject;
  required(version['name'], `${where}.name`, 'string');
  for (const key of ['served', 'storage']) optional(version[key], `${where}.${key}`, 'boolean');
  optional(version['subresources'], `${where}.subresources`, 'schema');
  if (!listOf(objectWith('jsonPath'))(version['selectableFields'] ?? [])) {
    throw new MalformedCrd(`${where}.selectableFields must be a list of objects with a jsonPath`);
  }
  const holder = optional(version['schema'], `${where}.schema`, 'schema') as JsonObject | undefined;
  const root = holder?.['openAPIV3Schema'];
  return root == null ? 0 : assertSchema(root, `${where}.schema.openAPIV3Schema`);
}

interface Pending {
  node: unknown;
  parent: Pending | undefined;
  name: string;
  depth: number;
}

function assertSchema(root: unknown, where: string): number {
  let fields = 0;
  const stack: Pending[] = [{ node: root, parent: undefined, name: where, depth: 1 }];
  for (let at = stack.pop(); at; at = stack.pop()) {
    const { node } = at;
    const depth = at.depth + 1;
    if (!isObject(node)) throw new MalformedCrd(`${locate(at)} must be an object`);
    if (at.depth > MAX_JSON_DEPTH)
      throw new MalformedCrd(`${where} nests deeper than ${MAX_JSON_DEPTH} levels`);
    for (const keyword in node) {
      const shape = KEYWORDS.get(keyword);
      const value = node[keyword];
      if (!shape || value === null) continue;
      const [description, test] = SHAPES[shape];
      if (!test(value)) throw new MalformedCrd(`${locate(at)}.${keyword} must be ${description}`);
      if (shape === 'schema-map' || shape === 'schema-list') {
        const children = value as JsonObject;
        for (const name in children) {
          if (shape === 'schema-map' && ++fields > MAX_FIELDS) return fields;
          stack.push({ node: children[name], parent: at, name, depth });
        }
      } else if ((shape === 'schema' || shape === 'schema-or-boolean') && isObject(value)) {
        stack.push({ node: value, parent: at, name: keyword, depth });
      }
    }
  }
  return fields;
}

function locate(pending: Pending): string {
  const names: string[] = [];
  for (let at: Pending | undefined = pending; at; at = at.parent) names.push(at.name);
  return names.reverse().join('.');
}

function required(value: unknown, where: string, shape: Shape | SchemaShape): unknown {
  const [description, test] = SHAPES[shape];
  if (!test(value))
    throw new MalformedCrd(`${where} ${value == null ? 'is missing' : `must be ${description}`}`);
  return value;
}

function optional(value: unknown, where: string, shape: Shape | SchemaShape): unknown {
  return value == null ? undefined : required(value, where, shape);
}
