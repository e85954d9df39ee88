import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { installChart, READER_ROLE, WEBHOOK_CONFIGURATION } from '../harness/chart.ts';
import { installUsedCrd, sendReviews } from '../harness/chart-traffic.ts';
import { eventually, limitedUser, ok, PROJECT_ROOT, startControlPlane, succeed } from '../harness/index.ts';
import { crdReleases } from '../helm/charts.ts';
import { releaseReview } from '../helm/secrets.ts';
import { helmUser } from '../helm/user.ts';

let plane, release;

beforeAll(async () => {
  plane = await startControlPlane();
});
afterEach(() => release?.uninstall());
afterAll(() => plane?.stop());

test.each([3, 4])(
  'Helm %i upgrades and server-side apply leave what the guard maintains alone',
  async (helm) => {
    const values = { commonLabels: { team: 'platform' }, releaseGate: { enabled: false } };
    release = await installChart(plane, { helm, values });
    await release.startReplica();
    const traffic = sendReviews(plane, await installUsedCrd(plane), { lanes: 1, intervalMs: 60 });
    const maintained = async () => ({
      calls: (await release.webhooks()).slice(0, 2).map(({ clientConfig }) => clientConfig),
      rules: (await ok(plane.api('GET', READER_ROLE))).rules,
      identity: (await ok(plane.api('GET', release.identitySecret))).data,
    });
    const before = await maintained();
    const input = await release.render();
    const kubectl = (...args) =>
      succeed(plane.kubectl([...args, '--server-side', '--field-manager=gitops', '-f', '-'], { input }));

    await release.upgrade({ ...values, timeoutSeconds: 15, releaseGate: { enabled: true } });
    await eventually(async () => {
      expect((await release.webhooks())[2].clientConfig.service.path).toMatch(/^\/validate-helm\/\w{64}$/);
    });
    await release.upgrade();
    // The guard owns two fields of that webhook, which must not keep it.
    expect(await release.webhooks()).toHaveLength(2);
    await kubectl('apply');
    const { metadata } = await ok(plane.api('GET', WEBHOOK_CONFIGURATION));
    await kubectl('apply');
    expect((await ok(plane.api('GET', WEBHOOK_CONFIGURATION))).metadata).toEqual(metadata);
    expect(await traffic.stop()).toEqual([]);
    expect(traffic.count).toBeGreaterThan(0);

    // With the replica gone, nothing that is wiped could be put back unnoticed.
    await release.killAll();
    await kubectl('apply');
    await kubectl('diff');
    await release.upgrade({ ...values, podLabels: { revision: 'next' } });
    expect(await maintained()).toEqual(before);
  },
);

test('the release gate is sent the start and end of a revision, an uninstall, and no other Secret', async () => {
  release = await installChart(plane);
  // It fails open, which would hide whether it was called.
  const closed = [{ op: 'replace', path: '/webhooks/2/failurePolicy', value: 'Fail' }];
  const secrets = '/api/v1/namespaces/default/secrets';
  await ok(plane.api('POST', secrets, { metadata: { name: 'old', labels: { owner: 'helm' } } }));
  expect((await release.webhooks())[2].failurePolicy).toBe('Ignore');
  await ok(plane.api('PATCH', WEBHOOK_CONFIGURATION, closed, { contentType: 'application/json-patch+json' }));
  const isSent = async (method, labels) => {
    const [path, name] = method === 'POST' ? [secrets, 'new'] : [`${secrets}/old`, 'old'];
    const { body } = await plane.api(method, `${path}?dryRun=All`, { metadata: { name, labels } });
    return body.kind === 'Status' && body.message.includes('failed calling webhook');
  };
  for (const status of ['pending-install', 'pending-upgrade', 'pending-rollback']) {
    await eventually(() => isSent('POST', { owner: 'helm', status }));
  }
  for (const status of ['deployed', 'failed', 'superseded', 'uninstalling']) {
    expect(await isSent('PATCH', { status })).toBe(true);
  }
  expect(await isSent('PATCH', { status: 'pending-upgrade' })).toBe(false);
  expect(await isSent('POST', { owner: 'helm', status: 'deployed' })).toBe(false);
  expect(await isSent('POST', { status: 'pending-install' })).toBe(false);

  // The guard's own release and a cluster's bootstrap never wait for it.
  const waits = async (namespace, name) => {
    const metadata = { name: 'new', labels: { owner: 'helm', status: 'pending-upgrade', name } };
    const path = `/api/v1/namespaces/${namespace}/secrets?dryRun=All`;
    return (await plane.api('POST', path, { metadata })).status !== 201;
  };
  expect(await waits('crd-guard', 'crd-guard')).toBe(false);
  expect(await waits('kube-system', 'cilium')).toBe(false);
  expect(await waits('crd-guard', 'other')).toBe(true);
  expect(await waits('default', 'crd-guard')).toBe(true);
});

test('the release gate names objects to Helm, and not to someone who may only create Secrets', async () => {
  release = await installChart(plane);
  await release.startReplica();
  const user = helmUser(plane, 4);
  const { older, newer } = crdReleases();
  await user.install(user.chart('2.0.0', { 'templates/crd.yaml': newer }));
  await user.populate(newer);
  const { object } = releaseReview({ name: 'forged', manifest: [older] }).request;
  const forge = (options?) =>
    plane.api('POST', '/api/v1/namespaces/default/secrets?dryRun=All', object, options);
  await eventually(async () => expect((await forge()).body.message).toContain('default/cart'));

  const { stderr } = await user.upgrade(user.chart('1.0.0', { 'templates/crd.yaml': older }));
  expect(stderr).toMatch(/releases\.crd-guard\.dev[^]*default\/cart/);
  const { token } = await limitedUser(plane, [
    { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
  ]);
  const reply = await forge({ token });
  expect(reply.status).toBe(201);
  expect(JSON.stringify(reply)).not.toMatch(/cart|crd-guard/);
});

test("the manual's commands remove all that outlives the guard's namespace", async () => {
  release = await installChart(plane);
  const manual = readFileSync(join(PROJECT_ROOT, 'docs', 'install.md'), 'utf8').replaceAll('\\\n', '');
  expect(await release.leftovers()).toContain('validatingwebhookconfiguration');
  for (const [, args] of manual.matchAll(/^kubectl (delete .*--selector .*)$/gm)) {
    await succeed(plane.kubectl(args.split(/\s+/)));
  }
  expect(await release.leftovers()).toBe('');
});
