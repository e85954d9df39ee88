import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { KubeClient } from './client.ts';
import { type Credentials, loadCredentials } from './credentials.ts';
import { type ClusterEntry, type Kubeconfig, readKubeconfig, type UserEntry } from './kubeconfig.ts';
import type { Environment } from './proxy.ts';
import { createTransport } from './transport.ts';

const POD_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The cluster of the pod that this runs in, if it runs in one. */
export function connectInPod(environment: Environment): KubeClient | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = environment;
  const [tokenFile, namespaceFile] = [`${POD_ACCOUNT}/token`, `${POD_ACCOUNT}/namespace`];
  if (!host || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespace = existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8').trim() : undefined;
  const cluster = { server, 'certificate-authority': `${POD_ACCOUNT}/ca.crt` };
  return clientFor(cluster, { tokenFile }, namespace, environment);
}

export function connectWithKubeconfig(
  files: string[],
  environment: Environment,
  context?: string,
): KubeClient {
  return connectToContext(readKubeconfig(files), environment, context);
}

export function connectToContext(config: Kubeconfig, environment: Environment, chosen?: string): KubeClient {
  const name = chosen || config.currentContext;
  const files = config.files.join(', ');
  const context = config.contexts.get(name);
  const cluster = context && config.clusters.get(context.cluster ?? '');
  if (!cluster?.server) {
    const problem = name ? `no cluster for context "${name}"` : 'no current context';
    throw new Error(`${files}: ${problem}. Choose one with --context.`);
  }
  const user = config.users.get(context?.user ?? '') ?? {};
  return clientFor(
    { ...cluster, server: serverUrl(cluster.server, cluster) },
    user,
    context?.namespace,
    environment,
  );
}

/** For kubectl a bare `host:port` is plain HTTP. With settings for TLS, that cannot be what is meant. */
function serverUrl(server: string, cluster: ClusterEntry): string {
  const usesTls =
    cluster['certificate-authority'] ??
    cluster['certificate-authority-data'] ??
    cluster['insecure-skip-tls-verify'];
  const url = server.includes('://') ? server : `${usesTls ? 'https' : 'http'}://${server}`;
  if (!URL.canParse(url)) throw new Error(`the kubeconfig's server "${server}" is not a URL`);
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, '');
}

function clientFor(
  cluster: ClusterEntry & { server: string },
  user: UserEntry,
  namespace: string | undefined,
  environment: Environment,
): KubeClient {
  let last: Credentials | undefined;
  const load = async (): Promise<Credentials> => (last = await loadCredentials(cluster, user, environment));
  return new KubeClient(
    createTransport(cluster.server, load),
    namespace || 'default',
    () => last?.issuedToken,
  );
}
