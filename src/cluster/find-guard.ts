import type { KubeObject } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, ifAllowed } from '../kube/errors.ts';
import { METADATA_LIST } from '../kube/list.ts';
import { corePath, WEBHOOK_CONFIGURATIONS_PATH } from '../kube/paths.ts';

export interface FoundGuard {
  namespace: string;
  /** State outlives its guard, so one found by that alone may no longer run. */
  by: 'request' | 'webhook' | 'state';
  /** Of its webhook configuration, if found by that. The names of the chart's other objects start with it. */
  name?: string;
}

export class NoGuard extends Error {}

export class SeveralGuards extends Error {}

interface WebhookConfiguration {
  metadata: { name: string };
  webhooks?: { clientConfig: { service?: { namespace: string } } }[];
}

/** Every guard that has a cluster creates this ConfigMap when it starts. It holds the pauses. */
export const FIRST_CONFIG_MAP = 'crd-guard-pause';
const USUAL_NAMESPACE = 'crd-guard';

/** The namespace in which the cluster's guard keeps its state. */
export async function findGuard(client: KubeClient, requested: string | undefined): Promise<FoundGuard> {
  if (requested) {
    await assertNotElsewhere(client, requested);
    return { namespace: requested, by: 'request' };
  }
  const registered = await registeredGuards(client);
  if (registered?.size) {
    const namespace = theOnly([...registered.keys()]);
    return { namespace, by: 'webhook', name: registered.get(namespace) };
  }

  const withState = await namespacesWithState(client);
  if (withState.length > 0) return { namespace: theOnly(withState), by: 'state' };
  const cause = registered ? '' : ', and you may not list ValidatingWebhookConfigurations';
  throw new NoGuard(`found no crd-guard in this cluster${cause}. Name its namespace with --namespace.`);
}

/** The webhook configurations' names, by their guard's namespace. `undefined` for a user who may not look. */
export async function registeredGuards(client: KubeClient): Promise<Map<string, string> | undefined> {
  const query = { labelSelector: 'app.kubernetes.io/name=crd-guard' };
  const configurations = await ifAllowed(
    client.request<{ items: WebhookConfiguration[] | null }>(WEBHOOK_CONFIGURATIONS_PATH, { query }),
  );
  const guards = (configurations?.items ?? []).flatMap(({ metadata, webhooks = [] }) =>
    webhooks.flatMap(({ clientConfig: { service } }) =>
      service ? [[service.namespace, metadata.name] as const] : [],
    ),
  );
  return configurations && new Map(guards);
}

/** With kubectl, `-n` names the workload's namespace. There a pause would do nothing, and the history look clean. */
async function assertNotElsewhere(client: KubeClient, namespace: string): Promise<void> {
  if (await ifAllowed(hasGuardState(client, namespace))) return;
  const registered = new Set((await registeredGuards(client))?.keys());
  if (registered.size === 0 || registered.has(namespace)) return;
  throw new Error(
    `crd-guard runs in namespace ${[...registered].join(' and ')}, not in ${namespace}. --namespace names the guard's own.`,
  );
}

async function namespacesWithState(client: KubeClient): Promise<string[]> {
  const options = { query: { fieldSelector: `metadata.name=${FIRST_CONFIG_MAP}` }, accept: METADATA_LIST };
  const all = await ifAllowed(client.request<{ items: KubeObject[] | null }>('/api/v1/configmaps', options));
  if (all) return (all.items ?? []).flatMap(({ metadata }) => metadata.namespace ?? []);
  const likely = [client.namespace, USUAL_NAMESPACE].map((namespace) =>
    ifAllowed(client.find<KubeObject>(corePath(namespace, 'configmaps', FIRST_CONFIG_MAP))),
  );
  return (await Promise.all(likely)).flatMap((configMap) => configMap?.metadata.namespace ?? []);
}

function theOnly(namespaces: string[]): string {
  const [first = '', ...others] = new Set(namespaces);
  if (others.length === 0) return first;
  throw new SeveralGuards(
    `found crd-guard in several namespaces (${[first, ...others].join(', ')}). Choose one with --namespace.`,
  );
}

export async function hasGuardState(client: KubeClient, namespace: string): Promise<boolean> {
  return (await client.find(corePath(namespace, 'configmaps', FIRST_CONFIG_MAP))) !== undefined;
}

/** Says which right a refused command lacks. `needed` completes "the right to". */
export async function explainingRights<T>(needed: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    throw new Error(`${error.message}\nThis command needs the right to ${needed}.`);
  }
}

export function noGuardIn(namespace: string): string {
  return `No guard has kept its state in namespace ${namespace}. Is that the right --namespace?`;
}
