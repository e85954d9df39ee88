import type { KubeClient } from '../kube/client.ts';

interface Discovery {
  items?: {
    metadata: { name?: string };
    versions?: { version: string; resources?: { responseKind?: { kind: string } }[] }[];
  }[];
}

const AGGREGATED_DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

/** The flags that give `helm template` the cluster's `.Capabilities` when it does not ask for them itself. */
export async function capabilityFlags(client: KubeClient): Promise<string[]> {
  const { gitVersion } = await client.request<{ gitVersion: string }>('/version');
  const flags = [`--kube-version=${gitVersion}`];
  for (const path of ['/api', '/apis']) {
    const { items = [] } = await client.request<Discovery>(path, { accept: AGGREGATED_DISCOVERY });
    for (const { metadata, versions = [] } of items) {
      for (const { version, resources = [] } of versions) {
        const prefix = metadata.name ? `${metadata.name}/${version}` : version;
        const kinds = resources.flatMap(({ responseKind }) =>
          responseKind ? `${prefix}/${responseKind.kind}` : [],
        );
        flags.push(`--api-versions=${[prefix, ...kinds].join(',')}`);
      }
    }
  }
  return flags;
}
