import { existsSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  createObject,
  CRDS,
  freePort,
  installCrd,
  limitedUser,
  loopbackCertificate,
  objectOf,
  registerWebhook,
  startControlPlane,
  succeed,
  testCrd,
  updateCrd,
  type ControlPlane,
} from '../harness/index.ts';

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
  const server = createServer(loopbackCertificate(), async (request, reply) => {
    if (!request.url!.startsWith('/validate?')) return void reply.writeHead(404).end();
    const {
      request: { uid },
      ...envelope
    } = (await json(request)) as any;
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ ...envelope, response: { uid, allowed: true, warnings: [warning] } }));
  });
  const port = await freePort();
  server.listen(port, '127.0.0.1');
  onTestFinished(() => void server.close());
  const { group } = (await installCrd(plane, testCrd())).spec;

  const webhook = await registerWebhook(
    plane,
    { url: `https://127.0.0.1:${port}`, ca: plane.ca },
    { helm: true },
  );
  expect((await updateCrd(plane, testCrd({ group, spec: objectOf({}) }))).warnings).toEqual([warning]);
  await webhook.remove();
  expect(await updateCrd(plane, testCrd({ group }))).toMatchObject({ status: 200, warnings: [] });
});

test('a failed start quotes the cause', async () => {
  await expect(startControlPlane({ apiServerArgs: ['--no-such-flag'] })).rejects.toThrow(/no-such-flag/);
});

test('stopping ends the server and removes its folder', async () => {
  await plane.stop();
  expect(existsSync(plane.dir)).toBe(false);
  await expect(plane.api('GET', '/readyz')).rejects.toThrow(/ECONNREFUSED/);
});
