import { expect, test } from 'vitest';
import { schemaFingerprint } from '../../src/crd/fingerprint.ts';
import { objectOf, testCrd, testVersion } from '../harness/fixtures.ts';

const of = (spec) => schemaFingerprint(testCrd({ spec }));

test('it is what earlier releases stored', () => {
  expect(
    of(objectOf({ size: { type: 'integer', maximum: 3, description: 'How big it is, in metres.' } })),
  ).toBe('8bed4401');
});

test('order, and all that is not schema, make no difference', () => {
  const [v1, v2] = [
    testVersion('v1', objectOf({ a: 'string', b: 'integer' })),
    testVersion('v2', objectOf({})),
  ];
  const reordered = testVersion('v1', objectOf({ b: 'integer', a: 'string' }), { storage: true });
  expect(schemaFingerprint(testCrd({ versions: [v2, reordered], labels: { a: 'b' } }))).toBe(
    schemaFingerprint(testCrd({ versions: [v1, v2] })),
  );
});

test('small edits each give another fingerprint', () => {
  const specs = [
    objectOf({}),
    objectOf({ a: {} }),
    objectOf({ a: 'string', b: 'integer' }),
    objectOf({ a: 'integer', b: 'string' }),
    objectOf({ a: objectOf({ b: 'string' }) }),
    objectOf({ b: objectOf({ a: 'string' }) }),
    ...[1, '1', null, '', [], [1, 2], [2, 1]].map((value) => ({ default: value })),
    ...['', 'One.', 'Two.'].map((description) => ({ description })),
    ...Array.from({ length: 200 }, (_, at) => ({ pattern: 'a'.repeat(at) + 'b'.padEnd(200 - at, 'a') })),
    ...Array.from({ length: 900 }, (_, at) => ({ minimum: at % 30, maximum: Math.floor(at / 30) })),
  ];
  expect(new Set(specs.map(of)).size).toBe(specs.length);
});

test('depth is no limit', () => {
  const nested = (type) => Array.from({ length: 20_000 }).reduce((items) => ({ items }), { type });
  expect(of(nested('string'))).not.toBe(of(nested('integer')));
});
