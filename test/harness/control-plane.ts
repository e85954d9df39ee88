import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loopbackCertificate } from './certificate.ts';
import { tempDir } from './cleanup.ts';
import { clusterAt, type Cluster } from './cluster.ts';
import { readEtcd } from './etcd.ts';
import { httpsClient, type Send } from './http.ts';
import { borrowServers } from './pool.ts';
import { startServers } from './servers.ts';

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
  /** Gives the function that restores etcd to this moment. It needs `shared: false`. */
  backUpEtcd?: () => () => Promise<void>;
  /** Has `stop` end something that runs against this plane. */
  onStop: (end: () => unknown) => void;
  stop: () => Promise<void>;
}

/**
 * A real etcd and kube-apiserver on loopback, with no kubelet, that are this test file's alone. They may have
 * served another file, and go on running after `stop`, unless `apiServerArgs` or `shared: false` is given.
 */
export async function startControlPlane({
  apiServerArgs = [] as string[],
  shared = true,
} = {}): Promise<ControlPlane> {
  const borrowed = shared && apiServerArgs.length === 0 ? await borrowServers() : undefined;
  const servers = borrowed ?? (await startServers(apiServerArgs));
  const { url, etcdUrl, adminToken } = servers.address;
  const { path: dir, remove } = tempDir();
  const ca = loopbackCertificate().cert;
  const client = httpsClient(url, ca, adminToken);

  const dependants: (() => unknown)[] = [];
  async function stop() {
    for (const end of dependants.splice(0)) await end();
    client.close();
    await servers.stop();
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
    return readEtcd(etcdUrl, `/registry/${spec.group}/${spec.names.plural}/${key}`);
  };

  return {
    ...clusterAt(kubeconfigFor(adminToken), dir),
    url,
    ca,
    etcdUrl,
    dir,
    api: client.send,
    stored,
    storedVersion: async (...object) => (await stored(...object))?.apiVersion.split('/')[1],
    kubeconfigFor,
    restartApiServer: servers.restartApiServer,
    backUpEtcd: servers.backUpEtcd,
    onStop: (end) => void dependants.push(end),
    stop,
  };
}
