import { writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { certificatesIn, isSignedBy } from '../../src/features/certificates/inspect.ts';
import { issueAuthority, issueServing } from '../../src/features/certificates/issue.ts';
import { installChart } from '../harness/chart.ts';
import { installUsedCrd, sendReviews } from '../harness/chart-traffic.ts';
import { issueClient } from '../harness/chart-certificates.ts';
import { eventually, ok, startControlPlane, tempDir, testReview } from '../harness/index.ts';

const HOST = 'crd-guard.crd-guard.svc';
const HOUR_MS = 3_600_000;
const SLOWLY = { timeoutMs: 150_000, intervalMs: 250 };

let plane, release, clientAuthority;

async function identity() {
  const { data } = await ok(plane.api('GET', release.identitySecret));
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
}
const served = async (replica) => (await replica.request('/healthz')).certificate;
const startTwo = () => Promise.all([release.startReplica(), release.startReplica()]);

beforeAll(async () => {
  // The API server shows this certificate to webhooks that ask for one.
  clientAuthority = await issueAuthority(HOUR_MS);
  const { cert, key } = issueClient(clientAuthority, 'api-server');
  const { path } = tempDir();
  const user = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
  const kubeConfigFile = join(path, 'kubeconfig');
  writeFileSync(
    kubeConfigFile,
    JSON.stringify({ apiVersion: 'v1', kind: 'Config', users: [{ name: '*', user }] }),
  );
  const apiVersion = 'apiserver.config.k8s.io/v1';
  const configuration = { apiVersion, kind: 'WebhookAdmissionConfiguration', kubeConfigFile };
  const plugins = [{ name: 'ValidatingAdmissionWebhook', configuration }];
  writeFileSync(
    join(path, 'admission'),
    JSON.stringify({ apiVersion, kind: 'AdmissionConfiguration', plugins }),
  );
  plane = await startControlPlane({ apiServerArgs: [`--admission-control-config-file=${path}/admission`] });
});
afterEach(() => release?.uninstall());
afterAll(() => plane?.stop());

test('2,000 reviews pass through a rolling restart and rotations of leaf, CA and caller token', async () => {
  release = await installChart(plane, { values: { tls: { lifetime: '24s', caLifetime: '45s' } } });
  const replicas = await startTwo();
  const first = await identity();
  expect(certificatesIn(first['ca-bundle.crt'])).toEqual([first['ca.crt']]);
  for (const replica of replicas) expect(isSignedBy(await served(replica), first['ca.crt'])).toBe(true);

  const crd = await installUsedCrd(plane);
  const firstPath = (await release.webhooks())[0].clientConfig.service.path;
  const traffic = sendReviews(plane, crd, { lanes: 3, intervalMs: 50 });
  const leaves = new Set([first['tls.crt']]);
  const collectLeaves = async () => leaves.add((await identity())['tls.crt']);
  for (const old of replicas.splice(0)) {
    replicas.push(await release.startReplica());
    await collectLeaves();
    expect((await old.terminate()).code).toBe(0);
  }
  await eventually(async () => {
    await collectLeaves();
    expect(traffic.count).toBeGreaterThanOrEqual(2000);
    expect(leaves.size).toBeGreaterThan(2);
    for (const { clientConfig } of await release.webhooks()) {
      expect(atob(clientConfig.caBundle)).not.toContain(first['ca.crt']);
    }
    for (const replica of replicas)
      expect((await replica.request(firstPath, testReview(crd, crd))).status).toBe(403);
  }, SLOWLY);
  expect(await traffic.stop()).toEqual([]);
});

test('emptying the Secret replaces the CA and the path with no review failed', async () => {
  release = await installChart(plane, { values: { tls: { lifetime: '60s' } } });
  const replicas = await startTwo();
  const crd = await installUsedCrd(plane);
  const oldPath = (await release.webhooks())[0].clientConfig.service.path;
  const before = await identity();
  const traffic = sendReviews(plane, crd);
  await ok(plane.api('PATCH', release.identitySecret, { data: null }));
  await eventually(async () => {
    const authority = (await identity())['ca.crt'];
    expect(authority).not.toBe(before['ca.crt']);
    for (const replica of replicas) {
      expect(isSignedBy(await served(replica), authority)).toBe(true);
      expect((await replica.request(oldPath, testReview(crd, crd))).status).toBe(403);
    }
  }, SLOWLY);
  expect(await traffic.stop()).toEqual([]);
});

test("a user's Secret may change its CA, and a bad one keeps the old certificate, also over a restart", async () => {
  // The flag only shortens the wait between the steps of a rotation.
  const values = { tls: { source: 'secret', secretName: 'mine' }, extraArgs: ['--tls-lifetime=45s'] };
  release = await installChart(plane, { helm: 4, values });
  const secrets = '/api/v1/namespaces/crd-guard/secrets';
  const issue = async (host) => {
    const authority = await issueAuthority(HOUR_MS);
    const { cert, key } = await issueServing(authority, [host], HOUR_MS);
    return { 'tls.crt': cert, 'tls.key': key, 'ca.crt': authority.cert };
  };
  await ok(plane.api('POST', secrets, { metadata: { name: 'mine' }, stringData: await issue(HOST) }));
  const replicas = await startTwo();
  const traffic = sendReviews(plane, await installUsedCrd(plane));

  // As `kubectl create secret tls` makes it, with no ca.crt.
  const good = await issue(HOST);
  await ok(plane.api('PATCH', `${secrets}/mine`, { stringData: { ...good, 'ca.crt': '' } }));
  for (const replica of replicas) await eventually(async () => (await served(replica)) === good['tls.crt']);

  for (const [stringData, fault] of [
    [await issue('other.example'), `not valid for ${HOST}`],
    [{ ...(await issue(HOST)), 'ca.crt': good['ca.crt'] }, 'no valid authority'],
    [{ 'tls.crt': 'damaged' }, 'not a usable PEM'],
  ]) {
    await ok(plane.api('PATCH', `${secrets}/mine`, { stringData }));
    await eventually(() => replicas[0].output.stdout.includes(fault));
  }
  replicas.push(await release.startReplica());
  for (const replica of replicas) expect(await served(replica)).toBe(good['tls.crt']);
  expect(await traffic.stop()).toEqual([]);
});

test('with a client CA, the path alone is not enough', async () => {
  const clientCertificate = { ca: clientAuthority.cert, names: ['api-server'] };
  release = await installChart(plane, { values: { clientCertificate } });
  const replica = await release.startReplica();
  const crd = await installUsedCrd(plane);
  const { path } = (await release.webhooks())[0].clientConfig.service;
  const statusWith = async (options) => (await replica.request(path, testReview(crd, crd), options)).status;

  expect(await statusWith(issueClient(clientAuthority, 'api-server'))).toBe(200);
  expect(await statusWith(issueClient(clientAuthority, 'a-pod'))).toBe(403);
  expect(await statusWith(issueClient(await issueAuthority(HOUR_MS), 'api-server'))).toBe(403);
  // The second call resumes the first one's TLS session.
  const agent = new Agent();
  expect([await statusWith({ agent }), await statusWith({ agent })]).toEqual([403, 403]);
});
