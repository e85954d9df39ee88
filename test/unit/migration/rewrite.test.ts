import { expect, test } from 'vitest';
import { createRepair } from '../../../src/crd/managed-fields.ts';
import { findInRewrite, lostPaths } from '../../../src/rules/rewrite.ts';
import { objectOf, testCrd, testVersion } from '../../harness/fixtures.ts';

const repair = createRepair({
  spec: {
    group: 'example.com',
    versions: ['v1beta1', 'v1', 'v2alpha1'].map((name) => ({ name, served: true, storage: name === 'v1' })),
  },
} as any);
const entry = (version: string, fieldsV1: object = {}, rest = {}) => ({
  manager: 'operator',
  operation: 'Update',
  apiVersion: `example.com/${version}`,
  fieldsV1,
  ...rest,
});

test('entries of the storage version and of a served successor need no repair', () => {
  expect(repair({ name: 'a', managedFields: [entry('v1'), entry('v2alpha1')] })).toBeUndefined();
});

test('entries that come to share a key are merged, and others are not', () => {
  const managedFields = [
    entry('v1alpha1', { 'f:spec': {} }),
    entry('v1beta1', { 'f:spec': { 'f:a': {} } }),
    entry('v1beta1', { 'f:status': {} }, { subresource: 'status' }),
  ];
  expect(repair({ name: 'a', managedFields })).toEqual([
    entry('v1', { 'f:spec': { '.': {}, 'f:a': {} } }),
    entry('v1', { 'f:status': {} }, { subresource: 'status' }),
  ]);
});

test.each([
  ['a subtree', { a: { b: 1, c: 2 } }, {}, ['.spec.a']],
  ['a field of an item', { l: [{ a: 1, b: 2 }] }, { l: [{ a: 1 }] }, ['.spec.l[*].b']],
  ['an item', { l: ['a', 'b'] }, { l: ['a'] }, ['.spec.l[*]']],
  ['nothing in a reordered list', { l: [{ a: 1 }, { b: 1 }] }, { l: [{ b: 1 }, { a: 1 }] }, []],
  ['nothing in zero values', { a: 0, b: '', c: { d: false }, e: [] }, {}, []],
  ['nothing in a respelled value', { every: '60s' }, { every: '1m0s' }, []],
  ['nothing in a respelled quantity', { a: '1.5Gi', b: 0.5, c: 2 }, { a: '1536Mi', b: '500m', c: '2' }, []],
  ['nothing in a respelled time', { at: '2024-01-01T01:00:00+01:00' }, { at: '2024-01-01T00:00:00Z' }, []],
  [
    'an altered value',
    { a: 'long text', b: 300, c: false },
    { a: 'long', b: 44, c: true },
    ['.spec.a', '.spec.b', '.spec.c'],
  ],
  ['a long integer that was rounded', { a: 9007199254740993n }, { a: 9007199254740992n }, ['.spec.a']],
])('a conversion loses %s', (_, before, after, expected) => {
  expect(lostPaths({ spec: before }, { spec: after })).toEqual(expected);
});

test.each([
  ['once, under the stored version', ['v2', 'v3'], true, ['v2 .spec.color', 'v2 .spec.size']],
  [
    'also where it can be seen, if the stored one is not served',
    ['v2', 'v3'],
    false,
    ['v2 .spec.color', 'v2 .spec.size', 'v1 .spec.color'],
  ],
  ['with no word on types once nothing is left to trim', ['v3'], true, ['v1 .spec.color']],
])('a field that two old versions have is checked %s', (_, storedVersions, served, expected) => {
  const old = objectOf({ color: 'string', size: 'string' });
  const versions = [
    testVersion('v1', old),
    testVersion('v2', old, { served }),
    testVersion('v3', objectOf({ size: 'integer' }), { storage: true }),
  ];
  const findings = findInRewrite({ ...testCrd({ versions }), status: { storedVersions } });
  expect(findings.map(({ version, path }) => `${version} ${path}`)).toEqual(expected);
});
