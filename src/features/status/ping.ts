// Ready pods do not show that the API server reaches them. A dry run that the guard answers does.
import type { KubeObject } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import { KubeError } from '../../kube/errors.ts';
import { METADATA_LIST, METADATA_ONLY } from '../../kube/list.ts';
import { crdPath, CRDS_PATH } from '../../kube/paths.ts';

export const PING_ANNOTATION = 'crd-guard.dev/ping';

export interface Answer {
  version: string;
  mode: string;
}

export function answerText({ version, mode }: Answer): string {
  return `answered by version ${version} in ${mode} mode`;
}

/** `null` when no guard answers, and `undefined` when there is no CRD to ask about or no right to ask. */
export async function ping(client: KubeClient): Promise<Answer | null | undefined> {
  try {
    const { items } = await client.request<{ items: KubeObject[] | null }>(CRDS_PATH, {
      query: { limit: 1 },
      accept: METADATA_LIST,
    });
    if (!items?.[0]) return undefined;
    const { warnings } = await client.exchange(crdPath(items[0].metadata.name), {
      method: 'PATCH',
      query: { dryRun: 'All' },
      accept: METADATA_ONLY,
      body: { metadata: { annotations: { [PING_ANNOTATION]: String(Date.now()) } } },
    });
    const [, version, mode] =
      /^crd-guard: .*: answered by version (\S+) in (\w+) mode$/m.exec(warnings.join('\n')) ?? [];
    return version && mode ? { version, mode } : null;
  } catch (error) {
    if (!(error instanceof KubeError) || error.status === 0) throw error;
    return /failed calling webhook "[^"]*crd-guard\.dev"/.test(error.message) ? null : undefined;
  }
}
