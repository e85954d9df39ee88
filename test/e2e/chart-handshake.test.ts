import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fromSecret } from '../../src/features/certificates/sources.ts';
import { issueVariant } from '../harness/chart-certificates.ts';
import { clusterAt, tempDir } from '../harness/index.ts';

const HOST = 'crd-guard.crd-guard.svc';
const home = tempDir().path;
const { kubectl } = clusterAt(join(home, 'kubeconfig'), home);
writeFileSync(join(home, 'kubeconfig'), '');

const named = (value = HOST) => ({ name: 'subjectAltName', altNames: [{ type: 2, value }] });
const isAuthority = (more = {}) => ({ name: 'basicConstraints', critical: true, cA: true, ...more });
const root = issueVariant([isAuthority()]);
const middle = issueVariant([isAuthority()], root);

function secretOf(extensions, issuers = [root], options = {}) {
  const { cert, key } = issueVariant(extensions, issuers[0], options);
  const chain = [cert, ...issuers.map((issuer) => issuer.cert)];
  return { 'tls.crt': chain.join(''), 'tls.key': key, 'ca.crt': chain.at(-1) };
}

/** kubectl verifies a server with the same Go code as the API server. */
async function isTakenByGo(secret) {
  const server = createServer({ cert: secret['tls.crt'], key: secret['tls.key'] }, (_, reply) => reply.end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  writeFileSync(join(home, 'ca.crt'), secret['ca.crt']);
  const { code } = await kubectl([
    'get',
    '--raw=/',
    '--token=none',
    `--server=https://127.0.0.1:${server.address().port}`,
    `--tls-server-name=${HOST}`,
    `--certificate-authority=${home}/ca.crt`,
  ]);
  server.close();
  return code === 0;
}

function isTakenByGuard(secret) {
  const data = Object.fromEntries(Object.entries(secret).map(([key, value]) => [key, btoa(value)]));
  const source = fromSecret({ request: async () => ({ data }) }, 'crd-guard', 'mine', HOST);
  return source({}).then(
    () => true,
    (error) => (expect(error.message).toContain('Secret crd-guard/mine is not used'), false),
  );
}

const certManagerUsage = { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true };
const shallowRoot = issueVariant([isAuthority({ pathLenConstraint: 0 })]);

test.each([
  ['a plain certificate', true, secretOf([named()])],
  ['a wildcard', true, secretOf([named('*.crd-guard.svc')])],
  ['a chain', true, secretOf([named()], [middle, root])],
  ['a chain that ends below its root', true, secretOf([named()], [middle])],
  [
    'a self-signed one that is no CA',
    true,
    secretOf([named(), certManagerUsage, isAuthority({ cA: false })], []),
  ],
  ['one for clients only', false, secretOf([named(), { name: 'extKeyUsage', clientAuth: true }])],
  ['an issuer that is no CA', false, secretOf([named()], [issueVariant([named()], root), root])],
  [
    'an issuer that may not sign',
    false,
    secretOf([named()], [issueVariant([isAuthority(), certManagerUsage])]),
  ],
  [
    'a chain longer than its root allows',
    false,
    secretOf([named()], [issueVariant([isAuthority()], shallowRoot), shallowRoot]),
  ],
  [
    'an unknown critical extension',
    false,
    secretOf([named(), { id: '2.999.1', critical: true, value: '\x05\x00' }]),
  ],
  ['a partial wildcard', false, secretOf([named('crd*.crd-guard.svc')])],
])("the guard and Go agree on a user's Secret with %s", async (_what, isGood, secret) => {
  expect({ go: await isTakenByGo(secret), guard: await isTakenByGuard(secret) }).toEqual({
    go: isGood,
    guard: isGood,
  });
});

test('a negative serial number is refused, as by Kubernetes since it is built with Go 1.23', async () => {
  expect(await isTakenByGuard(secretOf([named()], [root], { serial: '80' }))).toBe(false);
});
