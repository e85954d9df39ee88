import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeClient } from './client.ts';
import { connectInPod, connectWithKubeconfig } from './connect.ts';
import type { Environment } from './proxy.ts';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does. */
export function findCluster({ kubeconfig, context }: ClusterChoice, environment: Environment): KubeClient {
  if (kubeconfig !== undefined) return connectWithKubeconfig([kubeconfig], environment, context);
  const candidates = (environment['KUBECONFIG'] || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = candidates.filter((file) => existsSync(file));
  const client =
    files.length > 0 ? connectWithKubeconfig(files, environment, context) : connectInPod(environment);
  if (!client)
    throw new Error(`no kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG or pass --kubeconfig.`);
  return client;
}
