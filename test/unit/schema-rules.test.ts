import { describe, expect, test } from 'vitest';
import { objectOf, testCrd, testObject } from '../harness/fixtures.ts';
import { verdictOn } from '../harness/in-process.ts';

const PRESERVE = { 'x-kubernetes-preserve-unknown-fields': true };
const EMBEDDED = { 'x-kubernetes-embedded-resource': true };
const INT_OR_STRING = { 'x-kubernetes-int-or-string': true };
const string = (more = {}) => ({ type: 'string', ...more });
const integer = (more = {}) => ({ type: 'integer', ...more });
const object = (fields, more = {}) => ({ ...objectOf(fields), ...more });
const listOf = (items, more = {}) => ({ type: 'array', items, ...more });
const mapOf = (values) => ({ type: 'object', additionalProperties: values });
const keyedBy = (...keys) =>
  listOf(object({ a: 'string', b: 'string' }), {
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': keys,
  });
const cel = (...rules) => ({ 'x-kubernetes-validations': rules.map((rule) => ({ rule })) });
const needs = (...names) => names.map((name) => ({ required: [name] }));

/** Judges a change of the schema of `.spec.x`, on objects that hold these values there. */
async function judged(before, after, values?: unknown[], options = {}) {
  const [old, next] = [before, after].map((x) => testCrd({ group: 'example.com', spec: objectOf({ x }) }));
  const objects = values?.map((x, index) => testObject(old, `o${index}`, { x }));
  return (await verdictOn(old, next, { objects, ...options })).judgements;
}
const places = (judgements) => judgements.map(({ finding }) => `${finding.rule.id} ${finding.path}`);

describe('a safe change gets no finding', () => {
  test.each<[string, object, object]>([
    ['documentation', string({ description: 'a' }), string({ title: 'b', example: 'c', externalDocs: {} })],
    [
      'spelled-out defaults',
      listOf(string()),
      listOf(string({ nullable: false, minLength: 0 }), { uniqueItems: false, minItems: 0 }),
    ],
    [
      'reordered required',
      object({ a: 'string', b: 'string' }, { required: ['a', 'b'] }),
      object({ b: 'string', a: 'string' }, { required: ['b', 'a'] }),
    ],
    [
      'a required field with a default',
      object({}),
      object({ a: string({ default: 'x' }) }, { required: ['a'] }),
    ],
    ['the same whole bound', integer({ minimum: 1 }), integer({ minimum: 0, exclusiveMinimum: true })],
    [
      'bounds that an enum meets',
      { ...INT_OR_STRING, enum: ['ab', 3] },
      { ...INT_OR_STRING, enum: ['ab', 3], minLength: 2, maxLength: 2, maximum: 3 },
    ],
    ['a smaller factor', integer({ multipleOf: 4 }), integer({ multipleOf: 2 })],
    ['integer to int-or-string', integer(), { ...INT_OR_STRING, anyOf: [integer(), string()] }],
    [
      'int-or-string spelled out',
      INT_OR_STRING,
      { ...INT_OR_STRING, allOf: [{ anyOf: [integer(), string()] }] },
    ],
    ['a longer list of words', string({ pattern: '^(a|b)$' }), string({ pattern: '^(a|c|b)$' })],
    ['a format that nothing checks', string(), string({ format: 'uri-reference' })],
    ['a respelled format', string({ format: 'date-time' }), string({ format: 'datetime' })],
    ['a wider format', string({ format: 'uuid4' }), string({ format: 'uuid' })],
    ['int32 to int64', integer({ format: 'int32' }), integer({ format: 'int64' })],
    ['a set to an atomic list', listOf(string(), { 'x-kubernetes-list-type': 'set' }), listOf(string())],
    ['more list keys', keyedBy('a'), keyedBy('b', 'a')],
    ['an atomic map', mapOf(string()), { ...mapOf(string()), 'x-kubernetes-map-type': 'atomic' }],
    [
      'a wider anyOf',
      string({ anyOf: [{ maxLength: 1 }] }),
      string({ anyOf: [{ pattern: 'a' }, { maxLength: 2 }] }),
    ],
    [
      'a reordered oneOf',
      object({ a: 'string', b: 'string' }, { oneOf: needs('a', 'b') }),
      object({ a: 'string', b: 'string' }, { oneOf: needs('b', 'a') }),
    ],
    [
      'a oneOf option for a new field',
      object({ a: 'string' }, { oneOf: needs('a') }),
      object({ a: 'string', b: 'string' }, { oneOf: needs('a', 'b') }),
    ],
    ['reformatted and removed CEL', integer(cel('self > 0', 'self < 9')), integer(cel('self >\n  0'))],
    ['an object made free-form', object({ a: object({ b: 'string' }) }), PRESERVE],
    ['items of a preserving list', listOf(object({ a: 'string' }), PRESERVE), listOf(object({}), PRESERVE)],
    [
      'declared resource fields',
      object({}, EMBEDDED),
      object({ kind: 'string', metadata: object({ name: 'string' }) }, EMBEDDED),
    ],
  ])('%s', async (_name, before, after) => {
    expect(places(await judged(before, after, [{ a: 'a' }]))).toEqual([]);
    expect(places(await judged(before, after))).toEqual([]);
  });
});

describe('a finding has the path of the change', () => {
  test.each<[object, object, string[]]>([
    [object({ a: object({ b: 'string', c: 'string' }) }), object({}), ['field-removed .spec.x.a']],
    [listOf(mapOf(object({ a: 'string' }))), listOf(mapOf(object({}))), ['field-removed .spec.x[*].*.a']],
    [object({ "it's.odd": 'string' }), object({}), ["field-removed .spec.x['it\\'s.odd']"]],
    [
      object({ ['__proto__']: 'string', toString: 'string' }),
      object({}),
      ['field-removed .spec.x.__proto__', 'field-removed .spec.x.toString'],
    ],
    [mapOf(string()), object({ a: 'string' }), ['field-removed .spec.x.*']],
    [mapOf(true), object({}), ['unknown-fields-pruned .spec.x']],
    [PRESERVE, object({ a: object({ b: string({ maxLength: 1 }) }) }), ['unknown-fields-pruned .spec.x']],
    [object({}, PRESERVE), object({ a: 'string' }, PRESERVE), ['type-changed .spec.x.a']],
    [object({ a: 'string' }), listOf(string()), ['field-removed .spec.x.a', 'type-changed .spec.x']],
    [
      object({}, EMBEDDED),
      object({ kind: 'string' }),
      ['field-removed .spec.x.apiVersion', 'field-removed .spec.x.metadata'],
    ],
    [object({ a: 'string' }), object({ a: 'string' }, { required: ['a'] }), ['required-added .spec.x.a']],
    [keyedBy('a', 'b'), keyedBy('a'), ['list-type-changed .spec.x']],
    [string({ default: 'a' }), string(), ['default-changed .spec.x']],
    [string(), string({ 'x-kubernetes-future': 1 }), ['unclassified-change .spec.x']],
  ])('%j to %j', async (before, after, expected) => {
    expect(places(await judged(before, after))).toEqual(expected);
  });
});

describe('evidence', () => {
  const named = (judgements) => judgements.flatMap(({ evidence }) => evidence?.objects ?? []);

  test('an object that was already invalid in the same way is not affected', async () => {
    expect(named(await judged(integer({ maximum: 10 }), integer({ maximum: 5 }), [3, 8, 12]))).toEqual([
      'default/o1',
    ]);
    expect(named(await judged(integer(cel('self <= 10')), integer(cel('self <= 5')), [3, 8, 12]))).toEqual([
      'default/o1',
    ]);
  });

  test('an object that was invalid in another way still is', async () => {
    const before = integer({ multipleOf: 2 });
    expect(named(await judged(before, { ...before, maximum: 5 }, [7]))).toEqual(['default/o0']);
  });

  test('failing an unrelated CEL rule that goes is no excuse', async () => {
    const [before, after] = ['self.a < 5', 'self.b < 5'].map((rule) =>
      object({ a: 'integer', b: 'integer' }, cel(rule)),
    );
    expect(named(await judged(before, after, [{ a: 9, b: 9 }]))).toEqual(['default/o0']);
  });

  test("Go's spellings of Unicode classes are understood", async () => {
    const after = string({ pattern: String.raw`^\p{Letter}\p{greek}\p{ASCII}\\p\{x}$` });
    expect(named(await judged(string(), after, [String.raw`aβ1\p{x}`, 'abc']))).toEqual(['default/o1']);
  });

  test('a check that fails denies, and does not blind the others', async () => {
    const after = string({ pattern: '(', maxLength: 1 });
    expect(await judged(string(), after, ['ab'])).toMatchObject([
      { action: 'deny', evidence: { affected: 1 } },
      { action: 'deny', evidence: { blind: { kind: 'internal' } } },
    ]);
  });

  test('thousands of options are compared and checked', async () => {
    const options = (from) =>
      string({ anyOf: Array.from({ length: 1000 }, (_, index) => ({ enum: [`v${from + index}`] })) });
    expect(named(await judged(options(0), options(1), ['v0', 'v999']))).toEqual(['default/o0']);
  });

  test('an object counts once, however many of its values are affected', async () => {
    const [{ evidence }] = await judged(listOf(integer()), listOf(integer({ maximum: 1 })), [[2, 3, 4], [1]]);
    expect(evidence).toMatchObject({ checked: 2, affected: 1 });
  });

  test('a new default is judged against constraints that did not change', async () => {
    const exclusive = { oneOf: needs('a', 'b') };
    const before = object({ a: 'string', b: 'string' }, exclusive);
    const after = object({ a: 'string', b: string({ default: 'b' }) }, exclusive);
    const denied = (await judged(before, after, [{ a: 'a' }, { b: 'b' }])).filter(
      ({ action }) => action === 'deny',
    );
    expect([places(denied), named(denied)]).toEqual([['combinator-changed .spec.x'], ['default/o0']]);
  });

  test('a default that the API server does not check is checked', async () => {
    const after = mapOf(object({ a: integer({ default: 0, minimum: 1 }) }));
    expect(named(await judged(mapOf(object({})), after, [{}, { key: {} }]))).toEqual(['default/o1']);
  });

  test('a format counts only on the Kubernetes versions that check it', async () => {
    const on = async (minor) =>
      named(await judged(integer(), integer({ format: 'int32' }), [1, 2 ** 31], { minor }));
    expect([await on(34), await on(36)]).toEqual([[], ['default/o1']]);
  });

  test('integers that lost their last digits prove no repeat', async () => {
    const set = listOf(integer(), { 'x-kubernetes-list-type': 'set' });
    expect(
      await judged(listOf(integer()), set, [JSON.parse('[9007199254740992, 9007199254740993]')]),
    ).toMatchObject([{ action: 'warn', evidence: { undecided: 1 } }]);
  });

  test("a field inside a parent's default is data only where the parent was set", async () => {
    const before = object({ p: object({ a: 'string', b: 'string' }, { default: { a: 'a', b: 'b' } }) });
    const after = object({ p: object({ a: 'string' }, { default: { a: 'a' } }) });
    const values = [{ p: { a: 'a', b: 'b' } }, { p: { a: 'other', b: 'b' } }];
    const [removal] = await judged(before, after, values);
    expect(named([removal])).toEqual(['default/o1']);
  });

  test('a rule that gains optionalOldSelf is new', async () => {
    const rule = (more) =>
      integer({ 'x-kubernetes-validations': [{ rule: 'oldSelf == oldSelf && self > 5', ...more }] });
    expect(named(await judged(rule({}), rule({ optionalOldSelf: true }), [1, 6]))).toEqual(['default/o0']);
  });

  test("a map's schema held against many new fields gives a bounded denial", async () => {
    const fields = (count, schema) =>
      object(Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, schema])));
    const many = await judged(mapOf(fields(200, 'string')), fields(200, object({})), [{}]);
    expect(many).toHaveLength(20_001);
    expect(many[0]).toMatchObject({ action: 'deny', finding: { message: { key: 'past-limit' } } });
    expect(await judged(mapOf(fields(1000, 'string')), fields(1000, object({})), [{}])).toMatchObject([
      { action: 'deny', finding: { message: { cause: expect.stringContaining('places to compare') } } },
    ]);
  });

  test('a transition rule never denies, even under deny', async () => {
    const policy = { rules: { 'cel-rule-added': 'deny' }, exceptions: [] };
    const judgements = await judged(integer(), integer(cel('self == oldSelf')), [1], { policy });
    expect(judgements).toMatchObject([{ action: 'warn', finding: { notEvaluated: expect.any(String) } }]);
  });

  test('with no cluster, data rules deny and validation rules warn', async () => {
    const judgements = await judged(
      object({ a: 'string', b: 'string' }),
      object({ a: 'integer', b: string({ maxLength: 1 }) }),
    );
    expect(judgements.map(({ finding, action }) => [finding.rule.id, action])).toEqual([
      ['type-changed', 'deny'],
      ['bounds-tightened', 'warn'],
    ]);
  });
});

test('a schema as deep as the API server can read is compared', async () => {
  const nest = (leaf) =>
    Array.from({ length: 4900 }).reduce((child) => objectOf({ a: child as object }), leaf);
  const [{ finding }] = await judged(nest(object({ gone: 'string' })), nest(object({})));
  expect(finding.path).toBe(`.spec.x${'.a'.repeat(4900)}.gone`);
});
