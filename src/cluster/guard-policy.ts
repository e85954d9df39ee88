// The policy that the cluster's own guard judges by, so that a command gives the verdict that the guard will.
import type { KubeClient } from '../kube/client.ts';
import { ifAllowed, KubeError } from '../kube/errors.ts';
import { corePath } from '../kube/paths.ts';
import { DEFAULT_POLICY, type Policy } from '../policy/policy.ts';
import { type FoundGuard, findGuard } from './find-guard.ts';

export interface NamedPolicy {
  policy: Policy;
  /** Completes "Policy:". */
  name: string;
}

interface ConfigMaps {
  items: { data?: Record<string, string> }[] | null;
}

/** `undefined` unless exactly one guard is found. */
export function findGuardIfAny(client: KubeClient): Promise<FoundGuard | undefined> {
  return findGuard(client, undefined).catch((error: unknown) => {
    if (error instanceof KubeError) throw error;
    return undefined;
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
  if (!guard) return defaults('no guard was found');
  const { namespace } = guard;
  const query = { labelSelector: 'app.kubernetes.io/name=crd-guard' };
  const configMaps = await ifAllowed(
    client.request<ConfigMaps>(corePath(namespace, 'configmaps'), { query }),
  );
  if (!configMaps) return defaults(`you may not read the guard's ConfigMaps in namespace ${namespace}`);
  const [text] = (configMaps.items ?? []).flatMap(({ data }) => data?.['policy.yaml'] ?? []);
  if (text === undefined) return defaults(`the guard in namespace ${namespace} has no other`);
  const name = `that of the cluster's guard, in namespace ${namespace}`;
  try {
    const { parsePolicyText } = await import('../sources/policy-file.ts');
    return { policy: parsePolicyText(text, `the policy of the guard in namespace ${namespace}`), name };
  } catch (error) {
    throw new Error(`${(error as Error).message}\nUse the guard's version of crd-guard, or pass --policy.`);
  }
}
