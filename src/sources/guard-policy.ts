// The policy that the cluster's own guard judges by, so that a command gives the verdict that the guard will.
import type { KubeClient } from '../kube/client.ts';
import { ifAllowed } from '../kube/errors.ts';
import { corePath } from '../kube/paths.ts';
import { DEFAULT_POLICY, type Policy } from '../policy/policy.ts';
import { type FoundGuard, findGuard, NoGuard, SeveralGuards } from '../cluster/find-guard.ts';

export interface NamedPolicy {
  policy: Policy;
  /** Completes "Policy:". */
  name: string;
}

interface ConfigMap {
  data?: Record<string, string>;
}

/** `undefined` unless exactly one guard is found. */
export function findGuardIfAny(client: KubeClient): Promise<FoundGuard | undefined> {
  return findGuard(client, undefined).catch((error: unknown) => {
    if (error instanceof NoGuard || error instanceof SeveralGuards) return undefined;
    throw error;
  });
}

export async function readGuardPolicy(
  client: KubeClient,
  guard: FoundGuard | undefined,
): Promise<NamedPolicy> {
  const defaults = (why: string): NamedPolicy => ({
    policy: DEFAULT_POLICY,
    name: `the defaults, as ${why}`,
  });
  if (!guard) return defaults('no single guard is to be seen in the cluster');
  const { namespace } = guard;
  const configMaps = await ifAllowed(chartConfigMaps(client, guard));
  if (!configMaps) return defaults(`you may not read the guard's ConfigMap in namespace ${namespace}`);
  const [text] = configMaps.flatMap((configMap) => configMap?.data?.['policy.yaml'] ?? []);
  if (text === undefined) return defaults(`no chart sets another for the guard in namespace ${namespace}`);
  const name = `that of the cluster's guard, in namespace ${namespace}`;
  try {
    const { parsePolicyText } = await import('./policy-file.ts');
    return { policy: parsePolicyText(text, `the policy of the guard in namespace ${namespace}`), name };
  } catch (error) {
    throw new Error(`${(error as Error).message}\nUse the guard's version of crd-guard, or pass --policy.`);
  }
}

/** With the guard's name, the right to get one ConfigMap is enough. */
async function chartConfigMaps(
  client: KubeClient,
  { namespace, name }: FoundGuard,
): Promise<(ConfigMap | undefined)[]> {
  if (name) return [await client.find<ConfigMap>(corePath(namespace, 'configmaps', `${name}-config`))];
  const query = { labelSelector: 'app.kubernetes.io/name=crd-guard' };
  return (
    (await client.request<{ items: ConfigMap[] | null }>(corePath(namespace, 'configmaps'), { query }))
      .items ?? []
  );
}
