import { join } from 'node:path';
import { freePort, run, start, succeed } from './process.ts';
import { tool } from './tools.ts';

export async function startEtcd(dir: string) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const server = start(await tool('etcd'), [
    `--data-dir=${join(dir, 'etcd')}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
  ]);
  await server.waitUntilReady(async () => (await fetch(`${url}/health`)).ok);

  /** The JSON under a key, or `undefined` when there is no such key. */
  async function read(key: string): Promise<any> {
    const args = [`--endpoints=${url}`, '--command-timeout=30s', 'get', key, '--print-value-only'];
    const { stdout } = await succeed(run(await tool('etcdctl'), args));
    return stdout.trim() ? JSON.parse(stdout) : undefined;
  }
  return { url, read, stop: () => server.stop('SIGKILL') };
}
