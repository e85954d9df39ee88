import { expect, test } from 'vitest';
import { prunedPaths } from '../../../src/rules/manifest-pruned.ts';
import { objectOf, testCrd, testObject } from '../../harness/fixtures.ts';

const SIZED = objectOf({ size: 'integer' });
const crd = testCrd({
  spec: objectOf({
    list: { type: 'array', items: SIZED },
    map: { type: 'object', additionalProperties: SIZED },
    free: { ...objectOf({ strict: SIZED }), 'x-kubernetes-preserve-unknown-fields': true },
    embedded: { ...SIZED, 'x-kubernetes-embedded-resource': true },
  }),
});

test.for([
  [{ other: { deep: 1 } }, ['.spec.other']],
  [{ list: [{ size: 1 }, { color: 'red' }] }, ['.spec.list[*].color']],
  [{ map: { 'private-key': { color: 'red' } } }, ['.spec.map.*.color']],
  [{ free: { any: { thing: 1 }, strict: { color: 'red' } } }, ['.spec.free.strict.color']],
  [{ embedded: { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' } } }, []],
  [{ nothing: null, empty: {}, zero: 0 }, ['.spec.zero']],
] as const)('%j loses %j', ([spec, paths]) => {
  expect([...prunedPaths(crd, 'v1', testObject(crd, 'cart', spec))]).toEqual(paths);
});
