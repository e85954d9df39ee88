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

export interface Owners {
  /** CRD names by the release that their annotations name. */
  crdsOf: Map<string, string[]>;
  resourceVersion: string;
}

export async function readOwners(client: KubeClient, signal: AbortSignal): Promise<Owners> {
  const owners: Owners = { crdsOf: new Map(), resourceVersion: '' };
  for await (const page of listPages<Crd>(client, CRDS_PATH, { metadataOnly: true, signal })) {
    owners.resourceVersion ||= page.resourceVersion;
    for (const crd of page.items) {
      const release = owningRelease(crd);
      if (release) owners.crdsOf.set(release, [...(owners.crdsOf.get(release) ?? []), crd.metadata.name]);
    }
  }
  return owners;
}
