// kubectl is the judge: each kubeconfig must make crd-guard the same user that it makes kubectl.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectWithKubeconfig } from '../../src/kube/connect.ts';
import { reviewSelf } from '../../src/kube/self-review.ts';
import {
  type ControlPlane,
  limitedUser,
  runCli,
  startControlPlane,
  succeed,
  tool,
  uniqueName,
} from '../harness/index.ts';
import { crdReleases, writeChart } from '../helm/charts.ts';

const V1 = 'client.authentication.k8s.io/v1';
const PLUGIN = `#!/bin/sh
printf '%s' "$KUBERNETES_EXEC_INFO" > "\${INFO:-/dev/null}"
[ -n "$KUBERNETES_EXEC_INFO" ] || exit 3
echo 'Open the login page' >&2
printf '{"apiVersion":"%s","kind":"ExecCredential","status":{"token":"%s"}}' "\${API:-${V1}}" "$1"
`;

let plane: ControlPlane;
let base: any, token: string, other: string;
beforeAll(async () => {
  plane = await startControlPlane();
  base = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
  token = base.users[0].user.token;
  other = (await limitedUser(plane)).token;
  mkdirSync(join(plane.dir, 'bin'));
  writeFileSync(join(plane.dir, 'bin', 'login'), PLUGIN, { mode: 0o755 });
  writeFileSync(join(plane.dir, 'other-token'), `${other}\n`);
  writeFileSync(join(plane.dir, 'ca.pem'), plane.ca);
});
afterAll(() => plane.stop());

function write(content: object | string | Buffer) {
  const file = join(plane.dir, uniqueName('config'));
  writeFileSync(file, typeof content === 'string' || Buffer.isBuffer(content) ? content : dump(content));
  return file;
}
const withUser = (user) => ({ ...base, users: [{ name: 'test', user }] });
const plugin = (more = {}) => ({
  apiVersion: V1,
  command: './bin/login',
  args: [token],
  interactiveMode: 'Never',
  ...more,
});
const whoIs = async (file) => (await reviewSelf(connectWithKubeconfig([file], process.env))).user;
const whoIsForKubectl = async (file) =>
  JSON.parse((await succeed(plane.kubectl(['--kubeconfig', file, 'auth', 'whoami', '-o', 'json']))).stdout)
    .status.userInfo;

describe.concurrent('the same user as for kubectl', () => {
  test.for<[string, () => object | string | Buffer]>([
    ['a plugin beside the file', () => withUser({ exec: plugin() })],
    [
      'a token beside a plugin that would fail',
      () => withUser({ token: other, exec: plugin({ command: 'false' }) }),
    ],
    ['a token file beside a plugin', () => withUser({ tokenFile: 'other-token', exec: plugin() })],
    ['a token file beside a token', () => withUser({ token, tokenFile: 'other-token' })],
    ['a blank token beside a plugin', () => withUser({ token: '', exec: plugin({ env: null }) })],
    [
      'impersonation',
      () =>
        withUser({
          token,
          as: 'zoë',
          'as-uid': '7',
          'as-groups': ['a, b', 'größe'],
          'as-user-extra': { 'example.com/scope': ['x', 'y'] },
        }),
    ],
    [
      'unfinished entries',
      () => ({
        ...base,
        clusters: [{ name: 'draft', cluster: { server: '' } }, { name: 'bare' }, ...base.clusters],
        contexts: [{ name: 'draft', context: { cluster: '', user: '' } }, ...base.contexts],
        users: [{ name: '', user: {} }, { name: 'draft', user: { tokenFile: 'missing' } }, ...base.users],
      }),
    ],
    [
      'a CA beside the file',
      () => ({
        ...base,
        clusters: [{ name: 'test', cluster: { server: `${plane.url}/`, 'certificate-authority': 'ca.pem' } }],
      }),
    ],
    [
      'yes for true, a merge and a repeated key',
      () =>
        `current-context: old\n${dump({ ...base, clusters: undefined })}clusters:\n- name: test\n  cluster:\n    <<: { server: "${plane.url}" }\n    insecure-skip-tls-verify: yes\n`,
    ],
    ['UTF-16, as PowerShell writes it', () => Buffer.from(`\ufeff${dump(base)}`, 'utf16le')],
  ])('%s', async ([, content]) => {
    const file = write(content());
    expect(await whoIs(file)).toEqual(await whoIsForKubectl(file));
  });
});

test('a plugin is told what kubectl tells it', async () => {
  const info = write('');
  const api = `${V1}beta1`;
  const env = [
    { name: 'INFO', value: info },
    { name: 'API', value: api },
  ];
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
  const file = write({
    ...withUser({
      exec: plugin({ apiVersion: api, interactiveMode: undefined, provideClusterInfo: true, env }),
    }),
    clusters: [
      { name: 'test', cluster: { server: plane.url, 'certificate-authority': 'ca.pem', extensions } },
    ],
  });
  await whoIsForKubectl(file);
  const expected = JSON.parse(readFileSync(info, 'utf8'));
  writeFileSync(info, '');
  expect(await runCli(['scan', '--kubeconfig', file])).toMatchObject({
    code: 0,
    stderr: 'Open the login page\n',
  });
  expect(JSON.parse(readFileSync(info, 'utf8'))).toEqual(expected);
});

test.concurrent.for([3, 4] as const)('Helm %i does not run the plugin again', async (major) => {
  // This plugin works only once, like a login that nobody is there to repeat.
  const args = [
    '-c',
    'mkdir "$0" && exec "$1" "$2"',
    join(plane.dir, uniqueName('ran')),
    join(plane.dir, 'bin/login'),
    token,
  ];
  const file = write(withUser({ exec: plugin({ command: 'sh', args }) }));
  const chart = writeChart(plane.dir, { version: '1.0.0', files: { 'crds/a.yaml': crdReleases().newer } });
  const flags = ['--release=shop', '--kubeconfig', file, '--helm', await tool(`helm${major}`)];
  expect(await runCli(['check', chart, ...flags], { env: { HOME: plane.dir } })).toMatchObject({ code: 0 });
});

test('a context with no user still trusts its CA', async () => {
  const client = connectWithKubeconfig([write({ ...base, users: null })], {});
  expect(await client.request('/version')).toHaveProperty('gitVersion');
});

test.concurrent.for([
  [
    { exec: { command: 'no-such-login', installHint: 'Install it first' } },
    /cannot run no-such-login[^]*Install it first/,
  ],
  [{ exec: { command: 'false' } }, /false failed \(exit status 1\)/],
  [{ exec: { command: 'echo', args: ['private'] } }, /^(?![^]*private).*printed no ExecCredential/],
  [{ exec: { command: 'true', interactiveMode: 'Always' } }, /needs a terminal/],
  [
    { 'auth-provider': { name: 'oidc', config: { 'id-token': `a.${btoa('{"exp":1}')}.b` } } },
    /id-token has run out.*kubectl/,
  ],
] as const)('credentials that cannot be had are explained: %j', async ([user, message]) => {
  expect(await runCli(['scan', '--kubeconfig', write(withUser(user))])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});
