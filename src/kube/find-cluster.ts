import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeClient } from './client.ts';
import { connectInPod, connectToContext } from './connect.ts';
import { type Kubeconfig, readKubeconfig } from './kubeconfig.ts';
import type { Environment } from './proxy.ts';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

export interface FleetChoice {
  kubeconfig?: string;
  context?: string[];
  allContexts?: boolean;
}

/** Finds the cluster as kubectl does. */
export function findCluster({ kubeconfig, context }: ClusterChoice, environment: Environment): KubeClient {
  const files = candidates(kubeconfig, environment);
  const config = read(files, kubeconfig);
  const inPod = context || config.currentContext ? undefined : connectInPod(environment);
  return inPod ?? connectToContext(assertFound(config, files), environment, context);
}

/** For each chosen context, the function that connects to it. One may fail while the others work. */
export function findFleet(
  { kubeconfig, context = [], allContexts }: FleetChoice,
  environment: Environment,
): Map<string, () => KubeClient> {
  const files = candidates(kubeconfig, environment);
  const config = assertFound(read(files, kubeconfig), files);
  const names = allContexts ? [...config.contexts.keys()].filter(Boolean).sort() : context;
  if (names.length === 0) throw new Error(`${config.files.join(', ')}: no contexts`);
  return new Map(names.map((name) => [name, () => connectToContext(config, environment, name)]));
}

function candidates(named: string | undefined, environment: Environment): string[] {
  if (named !== undefined) return [named];
  return (environment['KUBECONFIG'] || join(homedir(), '.kube', 'config')).split(delimiter);
}

/** Only a file that is named must be there. */
function read(files: string[], named: string | undefined): Kubeconfig {
  return readKubeconfig(files.filter((file) => file === named || existsSync(file)));
}

function assertFound(config: Kubeconfig, files: string[]): Kubeconfig {
  if (config.files.length > 0) return config;
  throw new Error(`no kubeconfig at ${files.join(' or ')}. Set KUBECONFIG or pass --kubeconfig.`);
}
