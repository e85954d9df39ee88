import { expect, test } from 'vitest';
import { storedSpec } from '../../../src/plan/stored-form.ts';
import { live, manifest, webhookAt } from './support.ts';

const stored = (spec: object) => storedSpec(manifest({ spec }).spec, live().spec);

/** The stored form of a root schema, over a live CRD that has `liveSchema`. */
function storedSchema(schema: object, liveSchema: object = {}) {
  const specOf = (openAPIV3Schema: object) =>
    manifest({ versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }] }).spec;
  return storedSpec(specOf(schema), specOf(liveSchema)).versions[0].schema.openAPIV3Schema;
}

test('names and conversion get their defaults', () => {
  expect(stored({})).toEqual(live().spec);
  const names = { kind: 'Widget', plural: 'widgets', singular: 'one', listKind: 'Many' };
  expect(stored({ names }).names).toEqual(names);
});

test("a conversion Service's port defaults to 443", () => {
  const portOf = (service: object) =>
    stored({ conversion: webhookAt({ service }) }).conversion.webhook.clientConfig.service.port;
  expect([portOf({ name: 'a' }), portOf({ name: 'a', port: 8443 })]).toEqual([443, 8443]);
});

test('a version loses its zero values, except `served`, `storage` and an empty status subresource', () => {
  const column = { name: 'Size', type: 'integer', jsonPath: '.spec.size' };
  const version = {
    name: 'v1',
    deprecated: false,
    selectableFields: [],
    subresources: { status: {}, scale: null },
    additionalPrinterColumns: [{ ...column, priority: 0, description: '' }],
  };
  expect(stored({ versions: [version] }).versions).toEqual([
    {
      name: 'v1',
      served: false,
      storage: false,
      subresources: { status: {} },
      additionalPrinterColumns: [column],
    },
  ]);
});

test('a schema loses zero values that mean nothing', () => {
  const zeros = { nullable: false, description: '', required: [], properties: {}, default: null };
  expect(storedSchema({ type: 'object', ...zeros })).toEqual({ type: 'object' });
});

test.each([
  { default: false },
  { default: '' },
  { default: [] },
  { default: { enabled: false, name: '' } },
  { minimum: 0, maxLength: 0 },
  { enum: ['', 0, false] },
  { additionalProperties: false },
  { properties: { nullable: { type: 'boolean' }, madeUp: {} } },
])('a schema keeps %j', (schema) => {
  expect(storedSchema(schema)).toEqual(schema);
});

test('an unknown keyword is dropped at any depth, unless the live CRD shows that the server knows it', () => {
  const around = (node: object) => ({
    properties: { list: { items: node }, map: { additionalProperties: node } },
    anyOf: [node],
  });
  const schema = around({ type: 'string', 'x-made-up': 1 });
  expect(storedSchema(schema)).toEqual(around({ type: 'string' }));
  expect(storedSchema(schema, around({ 'x-made-up': 2 }))).toEqual(schema);
});

test('a CEL rule loses an empty message and keeps `optionalOldSelf: false`', () => {
  const rule = { rule: 'self == oldSelf', optionalOldSelf: false };
  expect(storedSchema({ 'x-kubernetes-validations': [{ ...rule, message: '' }] })).toEqual({
    'x-kubernetes-validations': [rule],
  });
});
