import { sameJson } from '../util/json.ts';
import type { Schema } from './types.ts';

export type Shape = 'string' | 'number' | 'boolean' | 'list' | 'names' | 'rules' | 'any';
export type SchemaShape = 'schema' | 'schema-or-boolean' | 'schema-list' | 'schema-map';

/** The keywords that the rules understand, with the shape of each one's value. */
export const KEYWORDS: ReadonlyMap<string, Shape | SchemaShape> = new Map(
  Object.entries({
    type: 'string',
    format: 'string',
    nullable: 'boolean',
    default: 'any',
    properties: 'schema-map',
    additionalProperties: 'schema-or-boolean',
    items: 'schema',
    required: 'names',
    enum: 'list',
    pattern: 'string',
    minimum: 'number',
    maximum: 'number',
    exclusiveMinimum: 'boolean',
    exclusiveMaximum: 'boolean',
    multipleOf: 'number',
    minLength: 'number',
    maxLength: 'number',
    minItems: 'number',
    maxItems: 'number',
    minProperties: 'number',
    maxProperties: 'number',
    allOf: 'schema-list',
    anyOf: 'schema-list',
    oneOf: 'schema-list',
    not: 'schema',
    'x-kubernetes-preserve-unknown-fields': 'boolean',
    'x-kubernetes-embedded-resource': 'boolean',
    'x-kubernetes-int-or-string': 'boolean',
    'x-kubernetes-list-type': 'string',
    'x-kubernetes-list-map-keys': 'names',
    'x-kubernetes-map-type': 'string',
    'x-kubernetes-validations': 'rules',
  } as const satisfies Record<keyof Schema, Shape | SchemaShape>),
);

export function isDocumentation(keyword: string): boolean {
  return (
    keyword === 'description' || keyword === 'title' || keyword === 'example' || keyword === 'externalDocs'
  );
}

function describesNode(keyword: string): boolean {
  return (
    !isDocumentation(keyword) &&
    keyword !== 'properties' &&
    keyword !== 'items' &&
    keyword !== 'additionalProperties'
  );
}

/** Whether two nodes differ in anything but their documentation and their children. */
export function keywordsDiffer(before: Schema, after: Schema): boolean {
  let unmatched = 0;
  for (const keyword in before) {
    if (!describesNode(keyword)) continue;
    if (!sameJson(before[keyword as keyof Schema], after[keyword as keyof Schema])) return true;
    unmatched--;
  }
  for (const keyword in after) if (describesNode(keyword)) unmatched++;
  return unmatched !== 0;
}
