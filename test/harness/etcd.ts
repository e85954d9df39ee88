import { cpSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, start } from './process.ts';
import { tool } from './tools.ts';

export async function startEtcd(dir: string) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const data = join(dir, 'etcd');
  async function run() {
    const started = start(await tool('etcd'), [
      `--data-dir=${data}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      '--unsafe-no-fsync',
    ]);
    await started.waitUntilReady(async () => (await fetch(`${url}/health`)).ok);
    return started;
  }
  let server = await run();
  const stop = () => server.stop('SIGKILL');

  /** Copies the data, and gives the function that goes back to the copy. */
  function backUp() {
    server.child.kill('SIGSTOP');
    cpSync(data, `${data}-backup`, { recursive: true });
    server.child.kill('SIGCONT');
    return async () => {
      await stop();
      rmSync(data, { recursive: true });
      renameSync(`${data}-backup`, data);
      server = await run();
    };
  }
  return { url, stop, backUp };
}

/** One call of etcd's key-value API, such as `range`. Keys and values are in base64. */
export async function callEtcd(url: string, method: string, request: object): Promise<any> {
  const response = await fetch(`${url}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(request) });
  if (!response.ok) throw new Error(`etcd answered ${response.status}: ${await response.text()}`);
  return response.json();
}

/** The JSON under a key, or `undefined` when there is no such key. */
export async function readEtcd(url: string, key: string): Promise<any> {
  const { kvs } = await callEtcd(url, 'range', { key: btoa(key) });
  return kvs && JSON.parse(Buffer.from(kvs[0].value, 'base64').toString());
}
