import { randomInt, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loopbackCertificate, writeCertificate } from './certificate.ts';
import { tempDir } from './cleanup.ts';
import { startEtcd } from './etcd.ts';
import { httpsClient } from './http.ts';
import { freePort, start, type Process } from './process.ts';
import { tool } from './tools.ts';

/** An etcd and a kube-apiserver. */
export interface Servers {
  address: { url: string; etcdUrl: string; adminToken: string };
  restartApiServer: () => Promise<void>;
  /** Missing for borrowed servers. */
  backUpEtcd?: () => () => Promise<void>;
  stop: () => Promise<void>;
}

export async function startServers(apiServerArgs: string[] = []): Promise<Servers> {
  const binary = await tool('kube-apiserver');
  const { path: dir, remove } = tempDir();
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const { certFile, keyFile } = writeCertificate(dir);
  const adminToken = randomUUID();
  const tokenFile = join(dir, 'tokens.csv');
  writeFileSync(tokenFile, `${adminToken},admin,admin,system:masters\n`);
  const client = httpsClient(url, loopbackCertificate().cert, adminToken);
  // The API server dials a Service's ClusterIP, so the range is on loopback, and apart from other test runs'.
  const serviceRange = `127.${randomInt(64, 128)}.${randomInt(256)}.0/24`;
  let etcd: Awaited<ReturnType<typeof startEtcd>> | undefined;
  let apiServer: Process | undefined;

  async function restartApiServer() {
    await apiServer?.stop('SIGKILL');
    apiServer = start(binary, [
      `--etcd-servers=${etcd!.url}`,
      `--cert-dir=${dir}`,
      `--tls-cert-file=${certFile}`,
      `--tls-private-key-file=${keyFile}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--service-cluster-ip-range=${serviceRange}`,
      `--token-auth-file=${tokenFile}`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${keyFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      `--service-account-issuer=${url}`,
      ...apiServerArgs,
    ]);
    const answers = async (path: string) => (await client.send('GET', path)).status === 200;
    await apiServer.waitUntilReady(
      async () => (await answers('/readyz')) && (await answers('/api/v1/namespaces/default')),
    );
  }

  function backUpEtcd() {
    const restore = etcd!.backUp();
    return async () => {
      await apiServer?.stop('SIGKILL');
      await restore();
      await restartApiServer();
    };
  }

  async function stop() {
    client.close();
    await Promise.all([apiServer?.stop('SIGKILL'), etcd?.stop()]);
    remove();
  }

  try {
    etcd = await startEtcd(dir);
    await restartApiServer();
  } catch (error) {
    await stop();
    throw error;
  }
  return { address: { url, etcdUrl: etcd.url, adminToken }, restartApiServer, backUpEtcd, stop };
}
