import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectWithKubeconfig } from '../../src/kube/connect.ts';
import { CRDS, type ControlPlane, startControlPlane } from '../harness/index.ts';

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
const withUser = (name, user) => write(name, { ...admin, users: [{ name: 'test', user }] });
const crdsSeenBy = async (client) => (await client.request(CRDS)).items;

test('of several kubeconfigs, the first to set a name wins', async () => {
  const later = write('later', {
    ...admin,
    users: [{ name: 'test', user: { token: 'wrong' } }],
    'current-context': 'other',
  });
  expect(await crdsSeenBy(connectWithKubeconfig([write('empty', ''), plane.kubeconfig, later]))).toEqual([]);
  await expect(connectWithKubeconfig([later, plane.kubeconfig], 'test').request(CRDS)).rejects.toMatchObject({
    status: 401,
  });
  expect(() => connectWithKubeconfig([later])).toThrow('no cluster for context "other"');
});

test('a token file is read relative to the kubeconfig', async () => {
  write('token', `${admin.users[0].user.token}\n`);
  expect(await crdsSeenBy(connectWithKubeconfig([withUser('by-file', { tokenFile: 'token' })]))).toEqual([]);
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
  const client = connectWithKubeconfig([withUser('by-plugin', { exec })]);
  expect(await crdsSeenBy(client)).toEqual([]);
  expect(await Promise.all([crdsSeenBy(client), crdsSeenBy(client)])).toEqual([[], []]);
  expect(readFileSync(runs, 'utf8')).toBe('..');
});

test('a broken kubeconfig is named, and its credentials are not quoted', () => {
  const broken = write('broken', 'users:\n- user:\n    token: private\n  }');
  expect(() => connectWithKubeconfig([broken])).toThrow(
    /^cannot read the kubeconfig \S+broken: (?![^]*private)/,
  );
});
