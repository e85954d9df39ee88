import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { listPages } from '../kube/list.ts';
import { crdPath, CRDS_PATH } from '../kube/paths.ts';

/** One CRD may be a thousand times the size of the next. */
const MAX_PAGE_SIZE = 50;

/** The named CRDs, or all of them when none is named. Its errors say what to do next. */
export async function* selectCrds(
  client: KubeClient,
  names: string[],
  metadataOnly = false,
): AsyncGenerator<Crd> {
  try {
    for (const name of new Set(names)) {
      const crd = name === '' ? undefined : await client.find<Crd>(crdPath(name));
      if (!crd)
        throw new Error(`the cluster has no CRD "${name}". \`kubectl get crds\` shows their full names.`);
      yield crd;
    }
    if (names.length > 0) return;
    for await (const { items } of listPages<Crd>(client, CRDS_PATH, {
      metadataOnly,
      maxPageSize: MAX_PAGE_SIZE,
    })) {
      yield* items;
    }
  } catch (error) {
    if (hasStatus(error, 403)) {
      throw new Error(`${error.message}\nAsk for permission to get and list customresourcedefinitions.`);
    }
    throw error;
  }
}
