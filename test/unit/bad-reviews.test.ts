import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Guard, objectOf, startGuard, testCrd, testReview } from '../harness/index.ts';

let enforcer: Guard;
let auditor: Guard;
beforeAll(async () => {
  [enforcer, auditor] = await Promise.all([startGuard(), startGuard({ args: ['--mode', 'audit'] })]);
});
afterAll(() => Promise.all([enforcer.stop(), auditor.stop()]));

const crd = testCrd();
const lossy = testReview(crd, testCrd({ group: crd.spec.group, spec: objectOf({ size: 'integer' }) }));

test.each([
  ['no JSON', '{"private', 400, 'not valid JSON'],
  ['no request', { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' }, 400, 'request'],
  ['another version', { ...lossy, apiVersion: 'admission.k8s.io/v1beta1' }, 400, 'apiVersion'],
  ['no uid', testReview(crd, crd, { uid: undefined }), 400, 'uid'],
])('a body with %s is refused', async (_name, body, status, message) => {
  expect(await enforcer.request('POST', '/validate', body)).toMatchObject({
    status,
    body: { message: expect.stringContaining(message) },
  });
});

test.each([
  ['request.oldObject: the CRD is missing', { oldObject: null }],
  [
    'request.object: spec.versions must be a list',
    { object: { ...crd, spec: { ...crd.spec, versions: 'v1' } } },
  ],
  [
    'size.properties must be an object',
    { object: testCrd({ spec: objectOf({ size: { properties: [] } }) }) },
  ],
])('a review that cannot be judged is denied, or in audit mode warned of: %s', async (cause, overrides) => {
  const review = testReview(crd, crd, overrides);
  expect(await enforcer.review(review)).toMatchObject({
    allowed: false,
    status: { code: 403, message: expect.stringContaining(cause) },
  });
  expect(await auditor.review(review)).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining(cause)],
  });
});

test('a schema past the limit of nesting is refused', async () => {
  const deep = `${'{"items":'.repeat(20_000)}{}${'}'.repeat(20_000)}`;
  const body = JSON.stringify(testReview(crd, testCrd({ spec: { deep: 1 } }))).replace('{"deep":1}', deep);
  expect((await enforcer.request('POST', '/validate', body)).body.response.status.message).toContain(
    'nests deeper',
  );
});

test('an internal error denies with a token, and in audit mode warns', async () => {
  const nested = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  const deep = testCrd({ spec: { default: 'deep' } });
  const body = JSON.stringify(testReview({ ...deep, metadata: { name: 'a', uid: 'b' } }, deep)).replaceAll(
    '"deep"',
    nested,
  );
  expect((await enforcer.review(body)).status.message).toMatch(/internal-error[^]*kubectl annotate/);
  expect(await auditor.review(body)).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining('internal-error')],
  });
});

test('creations and other resources are never denied', async () => {
  const pod = { kind: { kind: 'Pod' }, resource: { resource: 'pods' }, object: {}, oldObject: {} };
  for (const overrides of [{ operation: 'CREATE', oldObject: null }, pod]) {
    expect((await enforcer.review(testReview(crd, crd, overrides))).allowed).toBe(true);
  }
});

test('no damage to a lossy review gets it approved, nor denied in audit mode', async () => {
  const pathsOf = (value): string[][] =>
    typeof value === 'object' && value
      ? Object.keys(value).flatMap((key) => [[key], ...pathsOf(value[key]).map((path) => [key, ...path])])
      : [];
  const paths = pathsOf(lossy).filter((path) => path[1] !== 'oldObject');
  const property = fc.asyncProperty(
    fc.constantFrom(...paths),
    fc.jsonValue({ maxDepth: 2 }),
    async (path, junk) => {
      const review = structuredClone(lossy);
      path.slice(0, -1).reduce((node, key) => node[key], review)[path.at(-1)!] = junk;
      const [enforced, audited] = await Promise.all(
        [enforcer, auditor].map((guard) => guard.request('POST', '/validate', review)),
      );
      const outcome = ({ status, body }) => (status === 200 ? body.response.allowed : status);
      expect([
        [false, true],
        [400, 400],
      ]).toContainEqual([outcome(enforced!), outcome(audited!)]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 1500 });
  expect((await enforcer.review(testReview(crd, crd))).allowed).toBe(true);
});
