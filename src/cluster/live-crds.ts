import { owningRelease } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { concurrently } from '../util/concurrently.ts';
import { listPages } from '../kube/list.ts';
import { crdPath, CRDS_PATH } from '../kube/paths.ts';

const MAX_REQUESTS = 8;

/** Runs a request for each item, a few at a time. After a failure no more are started. */
export function forEachRequest<T>(items: T[], request: (item: T) => Promise<void>): Promise<void> {
  return concurrently(items, MAX_REQUESTS, request);
}

/** Those of the named CRDs that exist. */
export async function readLiveCrds(
  client: KubeClient,
  names: string[],
  signal?: AbortSignal,
): Promise<Map<string, Crd>> {
  const live = new Map<string, Crd>();
  await forEachRequest(names, async (name) => {
    const crd = await client.find<Crd>(crdPath(name), { signal });
    if (crd?.spec) live.set(name, crd);
  });
  return live;
}

/** The names of the CRDs whose annotations name this release. */
export async function readCrdsOwnedBy(
  client: KubeClient,
  release: string,
  signal: AbortSignal,
): Promise<string[]> {
  const names: string[] = [];
  for await (const { items } of listPages<Crd>(client, CRDS_PATH, { metadataOnly: true, signal })) {
    for (const crd of items) if (owningRelease(crd) === release) names.push(crd.metadata.name);
  }
  return names;
}
