// What the chart's objects say about a guard.
import type { ObjectMeta } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ifAllowed } from '../../kube/errors.ts';
import { WEBHOOK_CONFIGURATIONS_PATH } from '../../kube/paths.ts';

/** What is missing was not there, or may not be read. */
export interface Installed {
  version?: string;
  mode?: string;
  replicas?: { ready: number; wanted: number };
  isRegistered?: boolean;
  gate?: boolean;
}

interface Deployment {
  metadata: ObjectMeta;
  spec: { replicas?: number; template: { spec: { containers: { args?: string[] }[] } } };
  status?: { readyReplicas?: number };
}

interface Configuration {
  webhooks?: { rules?: { resources?: string[] }[]; clientConfig: { service?: { namespace: string } } }[];
}

const query = { labelSelector: 'app.kubernetes.io/name=crd-guard' };

export async function readInstalled(client: KubeClient, namespace: string): Promise<Installed> {
  const deploymentsPath = `/apis/apps/v1/namespaces/${encodeURIComponent(namespace)}/deployments`;
  const [deployments, configurations] = await Promise.all([
    ifAllowed(client.request<{ items: Deployment[] | null }>(deploymentsPath, { query })),
    ifAllowed(client.request<{ items: Configuration[] | null }>(WEBHOOK_CONFIGURATIONS_PATH, { query })),
  ]);
  const [deployment] = deployments?.items ?? [];
  const webhooks =
    configurations &&
    (configurations.items ?? [])
      .flatMap((one) => one.webhooks ?? [])
      .filter(({ clientConfig }) => clientConfig.service?.namespace === namespace);
  const args = deployment?.spec.template.spec.containers[0]?.args ?? [];
  return {
    version: deployment?.metadata.labels?.['app.kubernetes.io/version'],
    mode: args.findLast((arg) => arg.startsWith('--mode='))?.slice('--mode='.length),
    replicas: deployment && {
      ready: deployment.status?.readyReplicas ?? 0,
      wanted: deployment.spec.replicas ?? 1,
    },
    isRegistered: webhooks && webhooks.length > 0,
    gate: webhooks?.length
      ? webhooks.some(({ rules }) => rules?.some(({ resources }) => resources?.includes('secrets')))
      : undefined,
  };
}
