import { describe, expect, test } from 'vitest';
import { handBack } from '../../src/features/snapshots/restore/field-managers.ts';
import { matchItems } from '../../src/features/snapshots/restore/match-items.ts';
import { mergeLost } from '../../src/features/snapshots/restore/merge.ts';
import { applyMoves, parseMove } from '../../src/features/snapshots/restore/moves.ts';
import { creatable, placesLostIn, repairCrd } from '../../src/features/snapshots/restore/repair-crd.ts';
import { versionSlot } from '../../src/crd/versions.ts';
import { objectOf, testCrd, testVersion } from '../harness/fixtures.ts';

const crdOf = (spec: object) => testCrd({ group: 'example.com', spec });
const specOf = (crd: any, index = 0) => crd.spec.versions[index].schema.openAPIV3Schema.properties.spec;
const FREE = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const KEEPS = { 'x-kubernetes-preserve-unknown-fields': true };

describe('repairing a CRD', () => {
  const a = objectOf({ a: 'string' });
  const strings = { type: 'object', additionalProperties: { type: 'string' } };
  test.each([
    [
      'a field, but not that it was required',
      { ...a, required: ['a'] },
      objectOf({ b: 'string' }),
      objectOf({ a: 'string', b: 'string' }),
    ],
    [
      'free content, also inside what was declared since',
      FREE,
      objectOf({ o: a }),
      { ...objectOf({ o: { ...a, ...KEEPS } }), ...KEEPS },
    ],
    ['the values of a map', strings, { type: 'object' }, strings],
    ['a map that has become an object', strings, a, { ...a, ...KEEPS }],
    ['null', { type: 'string', nullable: true }, { type: 'string' }, { type: 'string', nullable: true }],
    ['nothing that is still kept', a, FREE, FREE],
    ['no type', a, { type: 'string' }, { type: 'string' }],
  ])('puts back %s', (_, old, live, expected) => {
    const { crd } = repairCrd(crdOf(old), crdOf(live), new Set(['v1']));
    expect(specOf(crd)).toEqual(expected);
    expect(repairCrd(crdOf(old), crd, new Set(['v1'])).changes).toEqual([]);
  });

  test('a version comes back with its webhook, and storage stays where it is', () => {
    const old = testCrd({ versions: [testVersion('v1', a, { storage: true }), testVersion('v2', strings)] });
    old.spec.conversion = { strategy: 'Webhook', webhook: { clientConfig: { url: 'https://127.0.0.1:1' } } };
    const live = testCrd({ versions: [testVersion('v2', strings, { storage: true })] });
    const { crd, changes } = repairCrd(old, live, new Set(['v1']));
    expect(changes).toEqual(['version v1', 'the conversion webhook']);
    expect(crd.spec.versions).toEqual([testVersion('v1', a), live.spec.versions[0]]);
  });

  test('a CRD that never pruned is created with schemas that keep everything', () => {
    const old = crdOf(a);
    old.spec.preserveUnknownFields = true;
    const crd = creatable(old);
    expect(crd.spec.preserveUnknownFields).toBeUndefined();
    expect(crd.spec.versions[0]?.schema?.openAPIV3Schema).toEqual({
      ...objectOf({ spec: { ...a, ...KEEPS } }),
      ...KEEPS,
    });
  });
});

describe('matching items', () => {
  const rest = ({ name, a }: any) => ({ name, a });
  const twins = [
    { a: 1, lost: 1 },
    { a: 1, lost: 2 },
  ];
  test.each([
    [
      'by name, whatever else changed',
      [{ name: 'x', a: 1 }, { name: 'y' }],
      [{ name: 'y' }, { name: 'x', a: 2 }],
      [1, 0],
      [],
    ],
    [
      'by content when names repeat',
      [
        { name: 'x', a: 1 },
        { name: 'x', a: 2 },
      ],
      [{ name: 'x', a: 2 }],
      [1],
      [],
    ],
    ['twins in their order', twins, [{ a: 2 }, { a: 1 }, { a: 1 }], [undefined, 0, 1], []],
    ['no twin once one is gone', twins, [{ a: 1 }], [undefined], [0, 1]],
    ['a twin by the value that the other still has', twins, [{ a: 1 }, { a: 1, lost: 1 }], [1, 0], []],
    ['no item that has got a double', [twins[0]], [{ a: 1 }, { a: 1 }], [undefined, undefined], [0]],
    ['no edited item', [twins[0]], [{ a: 2 }], [undefined], [0]],
  ])('%s', (_, saved, live, savedIndex, doubtful) => {
    expect(matchItems(saved, live, undefined, rest)).toEqual({ savedIndex, doubtful });
  });
});

describe('merging after an edit of something else', () => {
  const owning = (manager: string, field: string) => [
    { manager, operation: 'Update', fieldsV1: { 'f:spec': { [`f:${field}`]: {} } } },
  ];
  function merge(old: any, next: any, saved: any, live: any, managers: { saved?: any; live?: any } = {}) {
    const places = placesLostIn(old, next, 'v1');
    const { crd } = repairCrd(old, next, new Set(['v1']));
    const side = (content: any, generation: number, managedFields: any) => ({
      content,
      metadata: { name: 'a', uid: 'u', generation, managedFields },
    });
    const options = {
      slot: versionSlot(crd, crd.spec.versions[0]!),
      places,
      hasStatusSubresource: false,
      isMove: false,
    };
    return mergeLost(side(saved, 1, managers.saved), side(live, 2, managers.live), options);
  }
  const withField = (schema: object) => crdOf(objectOf({ a: schema }));
  const [slow, fast] = ['slow', 'fast'].map((value) => withField({ type: 'string', default: value }));

  test('a default that changed comes back, unless the old value was stored or the new one was chosen', () => {
    const [saved, live] = [{ spec: { a: 'slow' } }, { spec: { a: 'fast' } }];
    expect(merge(slow, fast, saved, live).content).toEqual(saved);
    expect(merge(slow, fast, saved, live, { saved: owning('me', 'a') }).content).toEqual(live);
    expect(merge(slow, fast, saved, live, { live: owning('you', 'a') }).content).toEqual(live);
  });

  test('a null comes back, and no other value of a field that only stopped being nullable', () => {
    const [old, next] = [true, false].map((nullable) => withField({ type: 'string', nullable }));
    expect(merge(old, next, { spec: { a: null } }, { spec: {} }).content).toEqual({ spec: { a: null } });
    const removed = merge(old, next, { spec: { a: 'x' } }, { spec: {} });
    expect([removed.content, [...removed.unexplained]]).toEqual([{ spec: {} }, ['.spec.a']]);
  });

  test('a value that has no place under a changed type is named', () => {
    const { content, homeless } = merge(
      withField(objectOf({ b: 'string' })),
      withField({ type: 'string' }),
      { spec: { a: { b: 'x' } } },
      { spec: { a: {} } },
    );
    expect([content, [...homeless]]).toEqual([{ spec: { a: {} } }, ['.spec.a.b']]);
  });

  test('a status that was erased for want of its subresource comes back', () => {
    const schema = { openAPIV3Schema: objectOf({ status: FREE }) };
    const [old, next] = [{ status: {} }, {}].map((subresources) =>
      testCrd({ versions: [testVersion('v1', {}, { storage: true, schema, subresources })] }),
    );
    const operator = (fieldsV1: object) => [{ manager: 'operator', operation: 'Update', fieldsV1 }];
    const managers = { saved: operator({ 'f:status': {} }), live: operator({ 'f:metadata': {} }) };
    expect(merge(old, next, { status: { id: 1 } }, {}, managers).content).toEqual({ status: { id: 1 } });
  });

  test('a key named __proto__ stays a key', () => {
    const saved = JSON.parse('{"spec":{"__proto__":{"a":1}}}');
    expect(JSON.stringify(merge(crdOf(FREE), crdOf({ type: 'object' }), saved, { spec: {} }).content)).toBe(
      JSON.stringify(saved),
    );
  });
});

describe('moves', () => {
  test.each([
    [['spec.a=spec.b', 'spec.b=spec.a'], { a: 1, b: 2 }, { a: 2, b: 1 }],
    [[".spec['x.y=z']=.spec.x.y"], { 'x.y=z': 1 }, { x: { y: 1 } }],
    [['.spec.m.*.a=.spec.m.*.b'], { m: { k: { a: 1 }, l: {} } }, { m: { k: { b: 1 }, l: {} } }],
    [
      ['.spec.l[*].a=.spec.k[*].b', '.spec.l=.spec.k'],
      { l: [{ c: 1 }, { a: 2 }] },
      { k: [{ c: 1 }, { b: 2 }] },
    ],
  ])('%j', (texts, spec, expected) => {
    expect(applyMoves({ spec }, texts.map(parseMove))).toEqual({ spec: expected });
  });

  test.each([
    '.spec.a',
    '=.spec.a',
    '.spec.a=',
    '.spec.a[0]=.spec.b',
    '.spec.l[*].a=.spec.a',
    '.spec.a=.metadata.name',
  ])('%s is refused', (text) => {
    expect(() => parseMove(text)).toThrow(`--move ${text}: `);
  });
});

test('fields go back to who owned them, and those that nobody did stay unowned', () => {
  const entry = (manager: string, spec: object) => ({
    manager,
    operation: 'Apply',
    fieldsV1: { 'f:spec': spec },
  });
  const now = [entry('git', { '.': {}, 'f:a': {} }), entry('crd-guard-restore', { 'f:b': {}, 'f:c': {} })];
  expect(handBack(now, [entry('git', { 'f:b': {}, 'f:d': {} })])).toEqual([
    entry('git', { '.': {}, 'f:a': {}, 'f:b': {} }),
  ]);
});
