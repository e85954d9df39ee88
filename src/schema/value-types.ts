import type { Schema } from './types.ts';

/** The kinds of JSON value, null aside. `number` here is one with a fraction. */
export type ValueType = 'object' | 'array' | 'string' | 'boolean' | 'integer' | 'number';

/** The schema of content that nothing declares. */
export const FREE_FORM: Schema = Object.freeze({ nullable: true });

/** The schema behind `additionalProperties: false`. */
export const NO_VALUE: Schema = Object.freeze({ type: 'nothing' });

export const VALUE_TYPES: readonly ValueType[] = [
  'object',
  'array',
  'string',
  'boolean',
  'integer',
  'number',
];

export function admits(schema: Schema, type: ValueType): boolean {
  if (schema['x-kubernetes-int-or-string']) return type === 'integer' || type === 'string';
  return !schema.type || schema.type === type || (schema.type === 'number' && type === 'integer');
}

export function typeOf(value: unknown): ValueType | undefined {
  if (value === null) return undefined;
  if (Array.isArray(value)) return 'array';
  if (Number.isInteger(value)) return 'integer';
  return typeof value as ValueType;
}

export function typeName(schema: Schema): string {
  return schema['x-kubernetes-int-or-string'] ? 'int-or-string' : schema.type || 'any';
}
