import type { KubeClient } from '../../kube/client.ts';
import { WEBHOOK_CONFIGURATIONS_PATH } from '../../kube/paths.ts';

export interface WebhookConfiguration {
  metadata: { name: string; resourceVersion: string };
  webhooks?: Webhook[];
}

interface Webhook {
  name: string;
  rules?: { resources?: string[] }[];
  clientConfig: { caBundle?: string; service?: { path?: string } };
}

export function webhookConfigurationPath(name: string): string {
  return `${WEBHOOK_CONFIGURATIONS_PATH}/${encodeURIComponent(name)}`;
}

/** Each webhook's trusted authorities as PEM, and the caller token in its path. */
export function publishedIn({ webhooks = [] }: WebhookConfiguration): { bundle: string; token?: string }[] {
  return webhooks.map(({ clientConfig }) => ({
    bundle: Buffer.from(clientConfig.caBundle ?? '', 'base64').toString(),
    token: clientConfig.service?.path?.match(/\/([0-9a-f]{64})$/)?.[1],
  }));
}

/** Sets the two fields that the chart leaves out, in one write. Returns whether they differed. */
export async function publish(
  client: KubeClient,
  { metadata, webhooks = [] }: WebhookConfiguration,
  { bundle, token }: { bundle: string; token: string },
  signal: AbortSignal,
): Promise<boolean> {
  const caBundle = Buffer.from(bundle).toString('base64');
  const changes = webhooks.flatMap(({ name, rules, clientConfig }) => {
    const isReleaseGate = rules?.some((rule) => rule.resources?.includes('secrets'));
    const path = `${isReleaseGate ? '/validate-helm' : '/validate'}/${token}`;
    const isCurrent = clientConfig.caBundle === caBundle && clientConfig.service?.path === path;
    return isCurrent ? [] : [{ name, clientConfig: { caBundle, service: { path } } }];
  });
  if (changes.length === 0) return false;
  await client.request(webhookConfigurationPath(metadata.name), {
    method: 'PATCH',
    contentType: 'application/strategic-merge-patch+json',
    body: {
      metadata: { resourceVersion: metadata.resourceVersion },
      // Without it, a patch of some webhooks may reorder them.
      '$setElementOrder/webhooks': webhooks.map(({ name }) => ({ name })),
      webhooks: changes,
    },
    signal,
  });
  return true;
}
