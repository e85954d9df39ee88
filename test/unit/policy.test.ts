import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { readPolicy } from '../../src/sources/policy-file.ts';
import { matchesGlob } from '../../src/util/glob.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { tempDir } from '../harness/cleanup.ts';
import { objectOf, testCrd, testObject } from '../harness/fixtures.ts';
import { verdictOn } from '../harness/in-process.ts';

const dir = tempDir();
afterAll(() => dir.remove());

function policyFrom(text: string) {
  const file = join(dir.path, 'policy.yaml');
  writeFileSync(file, text);
  return readPolicy(file);
}

const before = testCrd({ group: 'example.com', spec: objectOf({ tls: objectOf({ key: 'string' }) }) });
const after = testCrd({ group: 'example.com', spec: objectOf({ tls: objectOf({}) }) });
const user = { username: 'system:serviceaccount:flux:sync', groups: ['system:authenticated', 'ops'] };

async function actionUnder(
  policy,
  spec: object = { tls: { key: 'k' } },
  now = Date.parse('2030-01-31T23:00:00Z'),
) {
  const options = { policy: await policy, objects: [testObject(before, 'one', spec)], user, now };
  return (await verdictOn(before, after, options)).judgements[0]?.action;
}

test('field-removed denies an unused field unless the policy says deny-if-used', async () => {
  const eased = await policyFrom('rules: { field-removed: deny-if-used }');
  expect(await actionUnder(policyFrom('# nothing yet\n'), {})).toBe('deny');
  expect(await actionUnder(eased, {})).toBe('warn');
  expect(await actionUnder(eased)).toBe('deny');
});

test('off is off however YAML reads it', async () => {
  expect(await actionUnder(policyFrom('rules:\n  field-removed: off'))).toBeUndefined();
  expect(await actionUnder(parsePolicy({ rules: { 'field-removed': false } }))).toBeUndefined();
});

describe('an exception', () => {
  const under = (selectors) => actionUnder(parsePolicy({ exceptions: [{ reason: 'why', ...selectors }] }));

  test.each([
    { crd: '*.example.com' },
    { rule: 'field-removed', path: '.spec.tls' },
    { path: '.spec.tls.key' },
    { user: 'system:serviceaccount:flux:*' },
    { group: 'ops', expires: '2030-01-31' },
  ])('covers by %j', async (selectors) => expect(await under(selectors)).toBe('warn'));

  test.each([
    { crd: 'widgets' },
    { rule: 'type-changed' },
    { path: '.spec.tl' },
    { path: '.spec.tls.key.inner' },
    { crd: '*', user: 'admin' },
    { group: 'op' },
    { crd: '*', expires: '2030-01-30' },
    { crd: '*', expires: '2030-01-31T23:30:00+01:00' },
    { crd: '*', action: 'deny-if-used' },
  ])('does not by %j', async (selectors) => expect(await under(selectors)).toBe('deny'));
});

test.each([
  ['rules: { feild-removed: warn }', 'Did you mean "field-removed"?'],
  ['rules: { field-removed: deny-if-use }', 'Did you mean "deny-if-used"?'],
  ['rules: { field-removed: WARN }', 'Did you mean "warn"?'],
  ['rule: {}', 'Did you mean "rules"?'],
  ['field-removed: warn', 'belongs under "rules:"'],
  ['exceptions: [{ crd: a, reson: b }]', 'exceptions[0]: unknown key "reson". Did you mean "reason"?'],
  ['exceptions: [{ rule: crd-delete, reason: b }]', 'Did you mean "crd-deleted"?'],
  ['exceptions: [{ crd: a }]', "required property 'reason'"],
  ['exceptions: [{ reason: a }]', 'at least one of'],
  ['exceptions: [{ path: spec.a, reason: a }]', 'must look like .spec.field'],
  ['exceptions: [{ crd: a, reason: a, expires: 2030-02-30 }]', 'no such date'],
  ['version: 2', 'only version 1'],
  ['rules: {}\nrules: {}', 'policy.yaml:2'],
  ['rules: {}\n---\nrules: {}', 'one YAML document'],
])('%j is refused', async (text, message) => {
  await expect(policyFrom(text)).rejects.toThrow(message);
});

test('the policies in the docs load', async () => {
  const example = /```yaml\n([^]*?)```/.exec(readFileSync('docs/policy.md', 'utf8'))![1]!;
  expect((await policyFrom(example)).exceptions).toHaveLength(1);
  expect(await readPolicy('docs/examples/fleet-policy.yaml')).toMatchObject({
    rules: { 'field-removed': 'deny-if-used' },
    exceptions: [{ path: '.status', action: 'warn' }],
  });
});

test('a glob matches as the regular expression would', () => {
  const text = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  const agrees = (glob, name) =>
    matchesGlob(glob, name) === new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(name);
  expect(
    fc.check(fc.property(text('ab*'), text('ab'), agrees), { seed: 1, numRuns: 2000 }).counterexample,
  ).toBeNull();
});

test('no arbitrary policy crashes the reader, or eases a rule without naming it or giving a reason', async () => {
  const keys = [
    'version',
    'rules',
    'exceptions',
    'field-removed',
    'crd',
    'reason',
    'action',
    'expires',
    '__proto__',
  ];
  const { node } = fc.letrec((tie) => ({
    node: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('warn', 'off', '*', '2030-13-01', 1, false, null),
      fc.array(tie('node'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom(...keys), tie('node'), { maxKeys: 3 }),
    ),
  }));
  const property = fc.asyncProperty(node, async (document) => {
    const outcome = await Promise.resolve(document)
      .then(parsePolicy)
      .then(actionUnder, (error) => error.constructor);
    const mayEase = /"field-removed"|"reason"/.test(JSON.stringify(document));
    expect([Error, 'deny', ...(mayEase ? ['warn', undefined] : [])]).toContain(outcome);
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});
