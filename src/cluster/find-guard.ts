import type { KubeObject } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { METADATA_LIST } from '../kube/list.ts';
import { corePath } from '../kube/paths.ts';
import { PAUSE_CONFIG_MAP } from '../features/pause/store.ts';
import { WEBHOOK_CONFIGURATIONS_PATH } from '../features/certificates/webhook-configuration.ts';

export interface FoundGuard {
  namespace: string;
  /** State outlives its guard, so one found by that alone may no longer run. */
  by: 'request' | 'webhook' | 'state';
}

interface WebhookConfiguration {
  webhooks?: { clientConfig: { service?: { namespace: string } } }[];
}

const USUAL_NAMESPACE = 'crd-guard';

/** The namespace in which the cluster's guard keeps its state. */
export async function findGuard(client: KubeClient, requested: string | undefined): Promise<FoundGuard> {
  if (requested) {
    await assertNotElsewhere(client, requested);
    return { namespace: requested, by: 'request' };
  }
  const registered = await registeredNamespaces(client);
  if (registered?.length) return { namespace: theOnly(registered), by: 'webhook' };

  const withState = await namespacesWithState(client);
  if (withState.length > 0) return { namespace: theOnly(withState), by: 'state' };
  const cause = registered ? '' : ', and you may not list ValidatingWebhookConfigurations';
  throw new Error(`found no crd-guard in this cluster${cause}. Name its namespace with --namespace.`);
}

/** `undefined` for a user who may not look. */
async function registeredNamespaces(client: KubeClient): Promise<string[] | undefined> {
  const query = { labelSelector: 'app.kubernetes.io/name=crd-guard' };
  const configurations = await ifAllowed(
    client.request<{ items: WebhookConfiguration[] | null }>(WEBHOOK_CONFIGURATIONS_PATH, { query }),
  );
  return (
    configurations &&
    (configurations.items ?? [])
      .flatMap(({ webhooks = [] }) => webhooks)
      .flatMap(({ clientConfig }) => clientConfig.service?.namespace ?? [])
  );
}

/** With kubectl, `-n` names the workload's namespace. There a pause would do nothing, and the history look clean. */
async function assertNotElsewhere(client: KubeClient, namespace: string): Promise<void> {
  if (await ifAllowed(client.find(corePath(namespace, 'configmaps', PAUSE_CONFIG_MAP)))) return;
  const registered = new Set(await registeredNamespaces(client));
  if (registered.size === 0 || registered.has(namespace)) return;
  throw new Error(
    `crd-guard runs in namespace ${[...registered].join(' and ')}, not in ${namespace}. --namespace names the guard's own.`,
  );
}

/** Every guard that has a cluster creates its pause ConfigMap when it starts. */
async function namespacesWithState(client: KubeClient): Promise<string[]> {
  const options = { query: { fieldSelector: `metadata.name=${PAUSE_CONFIG_MAP}` }, accept: METADATA_LIST };
  const all = await ifAllowed(client.request<{ items: KubeObject[] | null }>('/api/v1/configmaps', options));
  if (all) return (all.items ?? []).flatMap(({ metadata }) => metadata.namespace ?? []);
  const likely = [client.namespace, USUAL_NAMESPACE].map((namespace) =>
    ifAllowed(client.find<KubeObject>(corePath(namespace, 'configmaps', PAUSE_CONFIG_MAP))),
  );
  return (await Promise.all(likely)).flatMap((configMap) => configMap?.metadata.namespace ?? []);
}

function theOnly(namespaces: string[]): string {
  const [first = '', ...others] = new Set(namespaces);
  if (others.length === 0) return first;
  throw new Error(
    `found crd-guard in several namespaces (${[first, ...others].join(', ')}). Choose one with --namespace.`,
  );
}

/** `undefined` for a request that the user has no right to make. */
export async function ifAllowed<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
