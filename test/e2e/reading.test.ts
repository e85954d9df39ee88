// kubectl is the judge of what a manifest means.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KUBECTL_YAML } from '../../src/sources/scalars.ts';
import { parseDocuments } from '../../src/sources/yaml.ts';
import { parseExact } from '../../src/util/exact-json.ts';
import { canonicalJson } from '../../src/util/json.ts';
import { clusterAt, succeed, tempDir } from '../harness/index.ts';

/** Each value beside what it is read as, here and by kubectl. */
async function readBoth(values: string[]) {
  const members = values.map((value, index) => `  case${index}: ${value.replaceAll('\n', '\n    ')}\n`);
  const text = `apiVersion: a/v1\nkind: A\nmetadata: { name: a }\nspec:\n${members.join('')}`;
  const home = tempDir();
  const { kubectl } = clusterAt(`${home.path}/none`, home.path);
  const { stdout } = await succeed(
    kubectl(['label', '--local', '-f', '-', 'a=b', '-o', 'json'], { input: text }),
  );
  home.remove();
  const read = (document: any) =>
    values.map((value, index) => [value, canonicalJson(document.spec[`case${index}`])]);
  return { ours: read(parseDocuments(text, 'test', KUBECTL_YAML)[0]), kubectl: read(parseExact(stdout)) };
}

test('merges', async () => {
  const { ours, kubectl } = await readBoth([
    '{ properties: { a: 1, b: 2 }, <<: { properties: { a: 1 } } }',
    '&base { a: 1, b: 2 }',
    '&other { a: 3, c: 4, <<: *base }',
    '\na: 0\n<<: *base\nb: 0',
    '\na: 0\n<<: *base\na: 5',
    '\n<<: [*other, { a: 9, d: 9 }]\nc:\n<<: { d: 7 }',
    '\n- b: 0\n  << : *base\n-\n- <<: *other',
    '\n? a\n: 0\n? z\n<<: *base # a: comment\n"<<": text',
    '{ <<: *base, a, 1: x, <<: { 1: z }, __proto__: 1, <<: { __proto__: 2 } }',
    '\nb: |\n  <<: text\n!!merge <<: *base',
  ]);
  expect(ours).toEqual(kubectl);
});

test('any nest of merges and repeated keys', async () => {
  const { mapping } = fc.letrec<{ mapping: string; pair: string }>((tie) => ({
    mapping: fc.array(tie('pair'), { maxLength: 4 }).map((pairs) => `{ ${pairs.join(', ')} }`),
    pair: fc.oneof(
      { maxDepth: 3 },
      fc.tuple(fc.constantFrom('a', 'b', '7'), fc.nat(99)).map((pair) => pair.join(': ')),
      fc.tuple(fc.constantFrom('a', '<<', '<<'), tie('mapping')).map((pair) => pair.join(': ')),
      fc.array(tie('mapping'), { maxLength: 2 }).map((list) => `<<: [${list.join(', ')}]`),
    ),
  }));
  const { ours, kubectl } = await readBoth(fc.sample(mapping, { seed: 1, numRuns: 300 }));
  expect(ours).toEqual(kubectl);
});

test('scalars and keys', async () => {
  const { ours, kubectl } = await readBoth([
    ...`9007199254740993 -9007199254740993 9223372036854775807 -9223372036854775808 9223372036854775808
      18446744073709551616 0x7fffffffffffffff 9_007_199_254_740_993 0400000000000000001 9007199254740993.0 1e18
      089 0o17 0b11 -0x1F +1 1. .5 1_0.5 1e3 0XFF 0x 1:30 2024-01-02 2024-01-02T03:04:05Z yes No oN ~ Null = << _1`.split(
      /\s+/,
    ),
    '!!binary dGV4dA==',
    '!!str 1',
    '!!int "3"',
    '!!float 1',
    '!!bool "yes"',
    '!own 1',
    '"\\x41\\u00e9\\_"',
    '{ on: 1, n: 2, 0x10: 3, 1.50: 4, 9007199254740993: 5 }',
  ]);
  expect(ours).toEqual(kubectl);
});
