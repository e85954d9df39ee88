import { randomInt, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loopbackCertificate, writeCertificate } from './certificate.ts';
import { tempDir } from './cleanup.ts';
import { clusterAt, type Cluster } from './cluster.ts';
import { startEtcd } from './etcd.ts';
import { httpsClient, type Send } from './http.ts';
import { freePort, start, type Process } from './process.ts';
import { tool } from './tools.ts';

interface Resource {
  spec: { group: string; scope?: string; names: { plural: string } };
}

export interface ControlPlane extends Cluster {
  url: string;
  /** PEM that verifies the API server. */
  ca: string;
  etcdUrl: string;
  /** A scratch folder that goes with the control plane. */
  dir: string;
  /** A raw request as the administrator, or with `{ token }` as someone else. */
  api: Send;
  /** An object's JSON in etcd, or `undefined`. The namespace defaults to `default`. */
  stored: (crd: Resource, name: string, namespace?: string) => Promise<any>;
  /** The version that etcd holds an object in, such as `v1`. */
  storedVersion: (crd: Resource, name: string, namespace?: string) => Promise<string | undefined>;
  /** Writes a kubeconfig for a token and returns its path. */
  kubeconfigFor: (token: string, namespace?: string) => string;
  /** Kills the API server and starts it again on the same port and data. */
  restartApiServer: () => Promise<void>;
  /** Has `stop` end something that runs against this plane. */
  onStop: (end: () => unknown) => void;
  stop: () => Promise<void>;
}

/** Starts a real etcd and kube-apiserver on loopback. There is no kubelet. */
export async function startControlPlane({ apiServerArgs = [] as string[] } = {}): Promise<ControlPlane> {
  const binary = await tool('kube-apiserver');
  const { path: dir, remove } = tempDir();
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const ca = loopbackCertificate().cert;
  const { certFile, keyFile } = writeCertificate(dir);
  const adminToken = randomUUID();
  const tokenFile = join(dir, 'tokens.csv');
  writeFileSync(tokenFile, `${adminToken},admin,admin,system:masters\n`);
  const client = httpsClient(url, ca, adminToken);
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

  const dependants: (() => unknown)[] = [];
  async function stop() {
    for (const end of dependants.splice(0)) await end();
    client.close();
    await Promise.all([apiServer?.stop('SIGKILL'), etcd?.stop()]);
    remove();
  }

  function kubeconfigFor(token: string, namespace = 'default') {
    const file = join(dir, `kubeconfig-${randomUUID()}`);
    const cluster = { server: url, 'certificate-authority-data': btoa(ca) };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
      'current-context': 'test',
    };
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }

  const stored: ControlPlane['stored'] = ({ spec }, name, namespace = 'default') => {
    const key = spec.scope === 'Cluster' ? name : `${namespace}/${name}`;
    return etcd!.read(`/registry/${spec.group}/${spec.names.plural}/${key}`);
  };

  try {
    etcd = await startEtcd(dir);
    await restartApiServer();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    ...clusterAt(kubeconfigFor(adminToken), dir),
    url,
    ca,
    etcdUrl: etcd.url,
    dir,
    api: client.send,
    stored,
    storedVersion: async (...object) => (await stored(...object))?.apiVersion.split('/')[1],
    kubeconfigFor,
    restartApiServer,
    onStop: (end) => void dependants.push(end),
    stop,
  };
}
