import { setTimeout as sleep } from 'node:timers/promises';
import { objectName } from '../../crd/objects.ts';
import type { Crd, CrdVersion, KubeObject } from '../../crd/types.ts';
import {
  convertsByWebhook,
  findVersion,
  listableVersion,
  storedVersions,
  versionSlot,
} from '../../crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { listPages, type Page } from '../../kube/list.ts';
import { collectionPath } from '../../kube/paths.ts';
import type { ObjectSource } from '../../review/objects.ts';
import { compareSchemas } from '../../schema/compare.ts';
import { stringifyExact } from '../../util/exact-json.ts';
import { NotListed } from './types.ts';

/**
 * The versions to read through so that nothing stored is hidden. With no conversion, a version shows only the fields
 * that it declares, and etcd may hold objects of any stored version. The first shows the storage version.
 */
export function versionsToRead(crd: Crd): string[] {
  const first = listableVersion(crd);
  if (!first) return [];
  if (convertsByWebhook(crd)) return [first.name];
  const served = crd.spec.versions.filter((version) => version.served);
  const chosen = new Set<CrdVersion>();
  for (const name of storedVersions(crd)) {
    const stored = findVersion(crd, name) ?? first;
    const showsAll = (view: CrdVersion): boolean => {
      if (view === stored) return true;
      const { removed, changed } = compareSchemas(versionSlot(crd, stored), versionSlot(crd, view));
      return removed.length === 0 && !changed.some((place) => place.prunesAllBut);
    };
    const view = [...chosen, first, ...served].find(showsAll);
    for (const version of view ? [view] : served) chosen.add(version);
  }
  return [...chosen].map(({ name }) => name);
}

/** Of two views of one object, the one that shows more. */
export function fuller(a: KubeObject, b: KubeObject): KubeObject {
  const size = (object: KubeObject): number => stringifyExact({ ...object, apiVersion: '' }).length;
  return size(b) > size(a) ? b : a;
}

/** For a moment after a CRD has changed, a list is still pruned by the schema that it had before. */
export async function waitForSchema(
  crd: Crd,
  lag: Pick<ObjectSource, 'servedAt'>,
  signal: AbortSignal | undefined,
): Promise<void> {
  const waitMs = (lag.servedAt?.(crd) ?? 0) - Date.now();
  if (waitMs > 0) await sleep(waitMs, undefined, { signal });
}

export interface ReadOptions {
  /** Reads the objects as they were then. */
  resourceVersion?: string;
  signal?: AbortSignal;
}

/** A CRD's objects, each through the version that shows most of it, and with exact integers. */
export async function* readObjects(
  client: KubeClient,
  crd: Crd,
  { resourceVersion, signal }: ReadOptions = {},
): AsyncGenerator<Page<KubeObject>> {
  const list = (version: string, at: string | undefined): AsyncGenerator<Page<KubeObject>> =>
    listPages(client, collectionPath(crd, version), { exact: true, resourceVersion: at, signal });
  async function* oneByOne(version: string, at: string): AsyncGenerator<KubeObject, undefined> {
    for await (const { items } of list(version, at)) yield* items;
  }

  const [first, ...others] = versionsToRead(crd);
  if (!first) throw new NotListed('no version is served, so the objects cannot be read');
  let views: AsyncGenerator<KubeObject, undefined>[] | undefined;
  for await (const page of list(first, resourceVersion)) {
    // Lists at one resourceVersion have the same objects in the same order.
    views ??= others.map((version) => oneByOne(version, page.resourceVersion));
    for (const view of views) {
      for (const [index, object] of page.items.entries()) {
        const { value: other } = await view.next();
        if (!other || objectName(other) !== objectName(object)) {
          throw new NotListed('the objects changed while they were being read');
        }
        page.items[index] = fuller(object, other);
      }
    }
    yield page;
  }
}
