import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectWithKubeconfig } from '../../src/kube/connect.ts';
import { CRDS, type ControlPlane, freePort, runCli, startControlPlane } from '../harness/index.ts';

let plane: ControlPlane;
let admin: any;
beforeAll(async () => {
  plane = await startControlPlane();
  admin = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
});
afterAll(() => plane.stop());

function write(name: string, content: string | object) {
  const file = join(plane.dir, name);
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}
const connect = (files, context?) => connectWithKubeconfig(files, {}, context);
const withUser = (name, user) => write(name, { ...admin, users: [{ name: 'test', user }] });
const crdsSeenBy = async (client) => (await client.request(CRDS)).items;

test('of several kubeconfigs, the first to set a name wins', async () => {
  const later = write('later', {
    ...admin,
    users: [{ name: 'test', user: { token: 'wrong' } }],
    'current-context': 'other',
  });
  expect(await crdsSeenBy(connect([write('empty', ''), plane.kubeconfig, later]))).toEqual([]);
  await expect(connect([later, plane.kubeconfig], 'test').request(CRDS)).rejects.toMatchObject({
    status: 401,
  });
  expect(() => connect([later])).toThrow('no cluster for context "other"');
});

test('a token file is read relative to the kubeconfig', async () => {
  write('token', `${admin.users[0].user.token}\n`);
  expect(await crdsSeenBy(connect([withUser('by-file', { tokenFile: 'token' })]))).toEqual([]);
});

test('a credential plugin runs once for many requests, and again when its token is refused', async () => {
  const runs = write('runs', '');
  const plugin = write(
    'plugin.cjs',
    `const fs = require('node:fs');
     const token = fs.readFileSync(process.argv[2], 'utf8') ? process.argv[3] : 'stale';
     fs.appendFileSync(process.argv[2], '.');
     console.log(JSON.stringify({ status: { token } }));`,
  );
  const exec = { command: process.execPath, args: [plugin, runs, admin.users[0].user.token] };
  const client = connect([withUser('by-plugin', { exec })]);
  expect(await crdsSeenBy(client)).toEqual([]);
  expect(await Promise.all([crdsSeenBy(client), crdsSeenBy(client)])).toEqual([[], []]);
  expect(readFileSync(runs, 'utf8')).toBe('..');
});

test('a broken kubeconfig is named, and its credentials are not quoted', () => {
  const broken = write('broken', 'users:\n- user:\n    token: private\n  }');
  expect(() => connect([broken])).toThrow(/^cannot read the kubeconfig \S+broken: (?![^]*private)/);
});

test('a command reaches the cluster through HTTPS_PROXY', async () => {
  const tunnels: string[] = [];
  const [{ name, cluster }] = admin.clusters;
  const { port } = new URL(cluster.server);
  const proxy = createServer().on('connect', (request, client) => {
    tunnels.push(request.url!);
    const server = dial(Number(port), '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    client
      .pipe(server)
      .pipe(client)
      .on('error', () => server.destroy());
  });
  const proxyPort = await freePort();
  proxy.listen(proxyPort, '127.0.0.1').unref();
  // Only the proxy knows where this name leads.
  const hidden = { ...cluster, server: `https://cluster.localhost:${port}`, 'tls-server-name': 'localhost' };
  const KUBECONFIG = write('proxied', { ...admin, clusters: [{ name, cluster: hidden }] });
  const env = { KUBECONFIG, HTTPS_PROXY: `127.0.0.1:${proxyPort}`, NO_PROXY: 'example.com' };
  expect(await runCli(['scan'], { env })).toMatchObject({ code: 0, stderr: '' });
  expect(tunnels).toContain(`cluster.localhost:${port}`);
  proxy.close();
});
