import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  crdPath,
  createObject,
  CRDS,
  eventually,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  registerWebhook,
  serveReviews,
  startAdmissionWebhook,
  startControllerManager,
  startControlPlane,
  succeed,
  testCrd,
  updateCrd,
  webhookRule,
  type ControlPlane,
} from '../harness/index.ts';
import { prepareReset } from '../harness/reset.ts';

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

test('kubectl, the raw API and etcd see the same object, also after a restart', async () => {
  const crd = await installCrd(plane, testCrd());
  await createObject(plane, crd, 'a', { size: 3 });
  await plane.restartApiServer();
  const { stdout } = await succeed(plane.kubectl(['get', crd.metadata.name, 'a', '-o', 'json']));
  expect(JSON.parse(stdout).spec).toEqual({ size: 3 });
  expect((await plane.stored(crd, 'a')).spec).toEqual({ size: 3 });
  expect(await plane.storedVersion(crd, 'a')).toBe('v1');
  expect(await plane.stored(crd, 'missing')).toBeUndefined();
});

test.each([3, 4] as const)('Helm %i is that version and reaches the cluster', async (major) => {
  expect((await plane.helm(major, ['version', '--short'])).stdout).toMatch(new RegExp(`^v?${major}\\.`));
  expect(await plane.helm(major, ['list'])).toMatchObject({ code: 0, stderr: '' });
});

test('a limited user has the given rights and no others', async () => {
  const { token, kubeconfig } = await limitedUser(plane, [
    { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] },
  ]);
  expect((await plane.kubectl(['get', 'configmaps', '--kubeconfig', kubeconfig])).code).toBe(0);
  expect((await plane.api('GET', CRDS, undefined, { token })).status).toBe(403);
});

test('a webhook is called from the moment it is registered until it is removed', async () => {
  const warning = 'a "quoted", back\\slashed warning';
  const server = await serveReviews('/validate', () => ({ allowed: true, warnings: [warning] }));
  onTestFinished(server.close);
  const { group } = (await installCrd(plane, testCrd())).spec;

  const webhook = await registerWebhook(plane, server, { helm: true });
  expect((await updateCrd(plane, testCrd({ group, spec: objectOf({}) }))).warnings).toEqual([warning]);
  await webhook.remove();
  expect(await updateCrd(plane, testCrd({ group }))).toMatchObject({ status: 200, warnings: [] });
});

test("somebody else's webhook can change or refuse an object", async () => {
  const crd = await installCrd(plane, testCrd());
  const rules = [webhookRule(crd.spec.group, 'widgets', ['CREATE'])];
  const webhook = await startAdmissionWebhook(plane, { rules, mutating: true }, ({ name }) =>
    name === 'a'
      ? { patch: [{ op: 'add', path: '/spec/color', value: 'red' }] }
      : { allowed: false, status: { message: 'only a' } },
  );
  onTestFinished(webhook.stop);
  await Promise.all([
    expect(createObject(plane, crd, 'a')).resolves.toMatchObject({ spec: { color: 'red' } }),
    expect(createObject(plane, crd, 'b')).rejects.toThrow(/only a/),
  ]);
});

test('the controller manager collects the objects of an owner and of a namespace', async () => {
  const crd = await installCrd(plane, testCrd());
  const place = { namespace: 'doomed' };
  await ok(plane.api('POST', '/api/v1/namespaces', { metadata: { name: 'doomed' } }));
  const [{ apiVersion, kind, metadata }] = await Promise.all([
    createObject(plane, crd, 'owner'),
    createObject(plane, crd, 'owned'),
    createObject(plane, crd, 'inside', {}, place),
  ]);
  const ownerReferences = [{ apiVersion, kind, name: 'owner', uid: metadata.uid }];
  await ok(plane.api('PATCH', objectPath(crd, 'owned'), { metadata: { ownerReferences } }));
  onTestFinished((await startControllerManager(plane)).stop);
  await ok(plane.api('DELETE', objectPath(crd, 'owner')));
  await ok(plane.api('DELETE', '/api/v1/namespaces/doomed'));
  for (const path of [objectPath(crd, 'owned'), objectPath(crd, 'inside', place)]) {
    await eventually(async () => expect((await plane.api('GET', path)).status).toBe(404));
  }
});

test('a failed start quotes the cause', async () => {
  await expect(startControlPlane({ apiServerArgs: ['--no-such-flag'] })).rejects.toThrow(/no-such-flag/);
});

test('a plane is reset past webhooks and finalizers, and stopping ends one that is not shared', async () => {
  const own = await startControlPlane({ shared: false });
  const adminToken = JSON.parse(readFileSync(own.kubeconfig, 'utf8')).users[0].user.token;
  const reset = await prepareReset({ ...own, adminToken });
  const crd = await installCrd(own, testCrd());
  await createObject(own, crd, 'a');
  await ok(own.api('PATCH', objectPath(crd, 'a'), { metadata: { finalizers: ['example.com/hold'] } }));
  const rules = [webhookRule('apiextensions.k8s.io', 'customresourcedefinitions', ['CREATE', 'DELETE'])];
  await startAdmissionWebhook(own, { rules }, () => ({ allowed: false }));

  expect(await reset()).toBe(true);
  expect((await own.api('GET', crdPath(crd))).status).toBe(404);
  await installCrd(own, testCrd({ group: crd.spec.group }));
  expect((await ok(own.api('GET', objectPath(crd)))).items).toEqual([]);
  await ok(own.api('PATCH', '/api/v1/namespaces/default', { metadata: { labels: { changed: 'yes' } } }));
  expect(await reset()).toBe(false);

  await own.stop();
  expect(existsSync(own.dir)).toBe(false);
  await expect(own.api('GET', '/readyz')).rejects.toThrow(/ECONNREFUSED/);
});
