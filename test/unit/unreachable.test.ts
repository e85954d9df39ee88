import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { freePort, runCli, tempDir, testCrd } from '../harness/index.ts';

const dir = tempDir();
afterAll(dir.remove);
const kubeconfig = join(dir.path, 'kubeconfig');
writeFileSync(
  kubeconfig,
  JSON.stringify({
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
    users: [{ name: 'a', user: { token: 'a' } }],
  }),
);

test.each([
  'check -',
  'apply -',
  'scan',
  'migrate --all',
  'migrate a.b.c',
  'pause --for 1h --reason x',
  'resume',
  'history',
])('`%s` names an unreachable cluster and the next step', async (command) => {
  const args = [...command.split(' '), '--kubeconfig', kubeconfig];
  expect(await runCli(args, { input: JSON.stringify(testCrd()) })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/cannot reach the cluster at https:.*--context/),
  });
});
