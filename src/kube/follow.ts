import type { Logger } from 'pino';
import type { KubeObject } from '../crd/types.ts';
import { rest } from '../util/retry.ts';
import type { KubeClient, WatchEvent } from './client.ts';
import { hasStatus } from './errors.ts';
import { METADATA_LIST, METADATA_ONLY } from './list.ts';

const RETRY_MS = 1000;
/** An idle collection sends no bookmarks, and the transport takes a longer silence for a broken connection. */
const WATCH_SECONDS = 60;
/** A watch that keeps failing must not keep the API server busy with lists. */
const REST_PER_LIST_TIME = 5;

export interface Follower {
  collection: string;
  fieldSelector?: string;
  /** Reads the present state and returns its resourceVersion. A watch without one fails on an older etcd. */
  list: () => Promise<string>;
  /** Gets the metadata alone, and bookmarks too. If it throws, the collection is listed again. */
  onEvent: (event: WatchEvent<KubeObject>) => void | Promise<void>;
  /** Told once of each failure that outlasts a retry. */
  onProblem: (error: Error) => void;
  /** Told of every failure. Changes go unseen from then until the next list. */
  onInterrupted?: () => void;
  signal: AbortSignal;
}

/** What each loop of a running guard needs. */
export interface Running {
  client: KubeClient;
  log: Logger;
  /** Ends when the guard stops. */
  stopping: AbortSignal;
}

/** Until the guard stops, calls `onChange` whenever one object may have changed. */
export function followObject(
  { client, log, stopping: signal }: Running,
  collection: string,
  name: string,
  onChange: () => void,
): Promise<void> {
  // With this selector, a rule that has `resourceNames` allows the list and the watch.
  const fieldSelector = `metadata.name=${name}`;
  const list = async (): Promise<string> => {
    const options = { query: { fieldSelector }, accept: METADATA_LIST, signal };
    const { metadata } = await client.request<{ metadata: { resourceVersion: string } }>(collection, options);
    onChange();
    return metadata.resourceVersion;
  };
  return follow(client, {
    collection,
    fieldSelector,
    list,
    onEvent({ type }) {
      if (type !== 'BOOKMARK') onChange();
    },
    onProblem: ({ message }) => log.warn(`cannot watch ${collection}: ${message}`),
    signal,
  });
}

/** Lists a collection and then watches it, through any failure, until the signal ends it. */
export async function follow(client: KubeClient, follower: Follower): Promise<void> {
  const { collection, fieldSelector, list, onEvent, onProblem, signal } = follower;
  let resourceVersion: string | undefined;
  let failures = 0;
  let reported: string | undefined;
  while (!signal.aborted) {
    let restMs = RETRY_MS;
    try {
      const startedAt = Date.now();
      resourceVersion ??= await list();
      // After one broken connection, changes must not go unseen for long.
      if (failures > 0) restMs = Math.max(restMs, REST_PER_LIST_TIME * (Date.now() - startedAt));
      const query = {
        fieldSelector,
        resourceVersion,
        allowWatchBookmarks: true,
        timeoutSeconds: WATCH_SECONDS,
      };
      const watchedAt = Date.now();
      const events = client.watch<KubeObject>(collection, { query, accept: METADATA_ONLY, signal });
      for await (const event of events) {
        await onEvent(event);
        resourceVersion = event.object.metadata.resourceVersion;
        failures = 0;
        reported = undefined;
      }
      // The API server ends every watch after a while, and the next one should follow at once.
      restMs = Math.max(0, RETRY_MS - (Date.now() - watchedAt));
    } catch (error) {
      if (signal.aborted) return;
      resourceVersion = undefined;
      follower.onInterrupted?.();
      const { message } = error as Error;
      if (++failures > 1 && message !== reported && !hasStatus(error, 410)) {
        reported = message;
        onProblem(error as Error);
      }
    }
    await rest(restMs, signal);
  }
}
