import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { CRDS_PATH } from '../kube/paths.ts';

/** The changes are already made, so they come at once or not at all. */
const REPLAY_SECONDS = 3;

/**
 * The states of a CRD after a resourceVersion, up to a generation that it is known to have reached.
 * The API server keeps only its recent changes, so this may end early or give nothing.
 */
export async function* replayCrd(
  client: KubeClient,
  { name, resourceVersion }: { name: string; resourceVersion?: string },
  generation: number,
  signal?: AbortSignal,
): AsyncGenerator<Crd> {
  const query = { fieldSelector: `metadata.name=${name}`, resourceVersion, timeoutSeconds: REPLAY_SECONDS };
  try {
    for await (const { type, object } of client.watch<Crd>(CRDS_PATH, { query, signal })) {
      if (type !== 'MODIFIED') return;
      yield object;
      if ((object.metadata.generation ?? 0) >= generation) return;
    }
  } catch (error) {
    if (!hasStatus(error, 403, 410)) throw error;
  }
}
