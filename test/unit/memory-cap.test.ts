import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Guard, startGuard, testCrd, testReview } from '../harness/index.ts';

let guard: Guard;
beforeAll(async () => {
  guard = await startGuard({ env: { NODE_OPTIONS: '--max-old-space-size=256' } });
});
afterAll(() => guard.stop());

function reviewOf(before: string, after: string): string {
  const [old, next] = ['before', 'after'].map((marker) => testCrd({ group: 'a.b', spec: [marker] }));
  old.metadata.uid = 'uid';
  return JSON.stringify(testReview(old, next)).replace('["before"]', before).replace('["after"]', after);
}

const deep = (sibling: string) => `${`{"properties":{${sibling}"a":`.repeat(4900)}{}${'}}'.repeat(4900)}`;
const wide = (fields: number) =>
  `{"properties":{${Array.from({ length: fields }, (_, index) => `"${index.toString(36)}x":{}`).join()}}}`;

test.each([
  ['16 MB of empty objects', () => `[${'{},'.repeat(5_400_000)}{}]`, 'objects and lists'],
  ['16 MB of nested lists', () => '['.repeat(8e6) + ']'.repeat(8e6), 'objects and lists'],
  [
    'as many brackets in a string',
    () => reviewOf(`{"title":"\\"${'['.repeat(8e6)}"}`, '{}'),
    '"allowed":true',
  ],
  ['a million fields', () => reviewOf(wide(1e6), '{}'), 'declare more than'],
  ['all the fields that etcd can hold', () => reviewOf(wide(150_000), '{}'), 'field-removed'],
  ['a loss at every level of the deepest CRD', () => reviewOf(deep('"b":{},'), deep('')), 'field-removed'],
])('in 256 MiB, the guard answers %s', async (_name, body, expected) => {
  const reply = await guard.request('POST', '/validate', body());
  expect(JSON.stringify(reply.body)).toContain(expected);
});
