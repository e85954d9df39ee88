import { existsSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load } from 'js-yaml';
import { KubeClient } from './client.ts';
import { type Environment, proxyFor } from './proxy.ts';
import { createTransport } from './transport.ts';

const POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** The cluster of the pod that this runs in, if it runs in one. */
export function connectInPod(environment: Environment): KubeClient | undefined {
  if (!existsSync(POD_TOKEN)) return undefined;
  const config = new KubeConfig();
  config.loadFromCluster();
  return clientFor(config, environment);
}

/** Merges kubeconfig files as kubectl does: the first to set a name or the current context wins. */
export function connectWithKubeconfig(
  files: string[],
  environment: Environment,
  context?: string,
): KubeClient {
  const parts = files.map(loadKubeconfig);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: context ?? parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  if (!config.getCurrentCluster()) {
    const problem = config.currentContext
      ? `no cluster for context "${config.currentContext}"`
      : 'no current context';
    throw new Error(`${files.join(', ')}: ${problem}. Choose one with --context.`);
  }
  return clientFor(config, environment);
}

function loadKubeconfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    // Read once, since the file may be a pipe.
    const text = readFileSync(file, 'utf8');
    if (!text.trim()) return config;
    config.loadFromString(text);
    config.makePathsAbsolute(dirname(file));
    // client-node passes over `tokenFile`, but can follow a rotating file as it does in a pod.
    const { users } = load(text) as { users?: { user?: { tokenFile?: string } }[] };
    config.users = config.users.map((user, index) => {
      const tokenFile = users?.[index]?.user?.tokenFile;
      if (!tokenFile) return user;
      return { ...user, authProvider: { config: { tokenFile: resolve(dirname(file), tokenFile) } } };
    });
  } catch (error) {
    // A YAML error quotes the lines around it, which in a kubeconfig are credentials.
    const [firstLine] = (error as Error).message.split('\n');
    throw new Error(`cannot read the kubeconfig ${file}: ${firstLine}`);
  }
  return config;
}

function clientFor(config: KubeConfig, environment: Environment): KubeClient {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error('the kubeconfig names no cluster');
  const proxyUrl = cluster.proxyUrl ?? proxyFor(cluster.server, environment);
  // client-node refuses plain HTTP, as `kubectl proxy` speaks it, unless verification is off.
  const skipTLSVerify = cluster.skipTLSVerify || cluster.server.startsWith('http:');
  config.clusters = [{ ...cluster, proxyUrl, skipTLSVerify }];
  const namespace = config.getContextObject(config.currentContext)?.namespace?.trim() || 'default';
  return new KubeClient(createTransport(config, cluster.server), namespace);
}
