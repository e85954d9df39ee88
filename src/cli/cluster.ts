import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeClient } from '../kube/client.ts';
import { connectInPod, connectWithKubeconfig } from '../kube/connect.ts';
import type { ClusterOptions } from './options.ts';

/** Finds the cluster as kubectl does. */
export function connect({ kubeconfig, context }: ClusterOptions): KubeClient {
  if (kubeconfig !== undefined) return connectWithKubeconfig([kubeconfig], process.env, context);
  const candidates = (process.env['KUBECONFIG'] || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = candidates.filter((file) => existsSync(file));
  const client =
    files.length > 0 ? connectWithKubeconfig(files, process.env, context) : connectInPod(process.env);
  if (!client)
    throw new Error(`no kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG or pass --kubeconfig.`);
  return client;
}
