import { StateDocument } from '../../cluster/state.ts';
import type { Crd } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Memory } from '../../rules/types.ts';
import { recallFrom, SCHEMAS } from './format.ts';

/** What a guard remembers of past schemas, for a command. State that cannot be read only makes a verdict stricter. */
export async function readSchemaHistory(
  client: KubeClient,
  namespace: string,
): Promise<(before: Crd, after: Crd) => Memory> {
  const records = await new StateDocument(client, namespace, SCHEMAS).read().catch(() => []);
  return (before, after) => recallFrom(records, before, after);
}
