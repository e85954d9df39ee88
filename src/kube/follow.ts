import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { KubeObject } from '../crd/types.ts';
import type { KubeClient, WatchEvent } from './client.ts';
import { hasStatus } from './errors.ts';
import { listPages, METADATA_LIST, METADATA_ONLY } from './list.ts';

const RETRY_MS = 1000;
/** A watch that keeps failing must not keep the API server busy with lists. */
const REST_PER_LIST_TIME = 5;

interface Follower {
  collection: string;
  fieldSelector?: string;
  /** Reads the present state and returns its resourceVersion. A watch without one fails on an older etcd. */
  list: () => Promise<string>;
  onEvent: (event: WatchEvent<KubeObject>) => void;
}

/** Until the process ends, calls `onChange` whenever one object may have changed. */
export function followObject(
  client: KubeClient,
  log: Logger,
  collection: string,
  name: string,
  onChange: () => void,
): Promise<never> {
  // With this selector, a rule that has `resourceNames` allows the list and the watch.
  const fieldSelector = `metadata.name=${name}`;
  const list = async (): Promise<string> => {
    const options = { query: { fieldSelector }, accept: METADATA_LIST };
    const { metadata } = await client.request<{ metadata: { resourceVersion: string } }>(collection, options);
    onChange();
    return metadata.resourceVersion;
  };
  return follow(client, log, { collection, fieldSelector, list, onEvent: onChange });
}

/** Until the process ends, reports the names in a collection, and those among them that may be new. */
export function followNames(
  client: KubeClient,
  log: Logger,
  collection: string,
  onChange: (names: ReadonlySet<string>, added: Iterable<string>) => void,
): Promise<never> {
  let names = new Set<string>();
  return follow(client, log, {
    collection,
    async list() {
      const listed = await listNames(client, collection);
      names = listed.names;
      onChange(names, names);
      return listed.resourceVersion;
    },
    onEvent({ type, object: { metadata } }) {
      if (type === 'ADDED') names.add(metadata.name);
      if (type === 'DELETED') names.delete(metadata.name);
      onChange(names, type === 'ADDED' ? [metadata.name] : []);
    },
  });
}

export async function listNames(
  client: KubeClient,
  collection: string,
  signal?: AbortSignal,
): Promise<{ names: Set<string>; resourceVersion: string }> {
  const listed = { names: new Set<string>(), resourceVersion: '' };
  for await (const page of listPages(client, collection, { metadataOnly: true, signal })) {
    for (const { metadata } of page.items) listed.names.add(metadata.name);
    listed.resourceVersion ||= page.resourceVersion;
  }
  return listed;
}

async function follow(client: KubeClient, log: Logger, follower: Follower): Promise<never> {
  const { collection, fieldSelector, list, onEvent } = follower;
  let resourceVersion: string | undefined;
  let lastProblem: string | undefined;
  for (;;) {
    let restMs = RETRY_MS;
    try {
      const startedAt = Date.now();
      resourceVersion ??= await list();
      restMs = Math.max(restMs, REST_PER_LIST_TIME * (Date.now() - startedAt));
      const query = { fieldSelector, resourceVersion, allowWatchBookmarks: true };
      const watchedAt = Date.now();
      for await (const event of client.watch<KubeObject>(collection, { query, accept: METADATA_ONLY })) {
        resourceVersion = event.object.metadata.resourceVersion;
        lastProblem = undefined;
        if (event.type !== 'BOOKMARK') onEvent(event);
      }
      // The API server ends every watch after a while, and the next one should follow at once.
      restMs = Math.max(0, RETRY_MS - (Date.now() - watchedAt));
    } catch (error) {
      resourceVersion = undefined;
      const { message } = error as Error;
      if (message !== lastProblem && !hasStatus(error, 410))
        log.warn(`cannot watch ${collection}: ${message}`);
      lastProblem = message;
    }
    await sleep(restMs);
  }
}
