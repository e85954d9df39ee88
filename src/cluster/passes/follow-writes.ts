import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { isLater } from '../../crd/storage-record.ts';
import type { KubeObject } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { METADATA_LIST, METADATA_ONLY } from '../../kube/list.ts';
import { CouldNotLook } from '../../review/objects.ts';
import type { Pass } from '../../review/pass.ts';
import { rest } from '../../util/retry.ts';

/** The transport takes a longer silence for a broken connection. */
const WATCH_SECONDS = 60;
const RETRY_MS = 200;
const MAX_FAILURES = 5;
/** A watch cache that is starting asks for a second, and needs a few milliseconds. */
const FIRST_RETRY_MS = 50;
/** The API server sends a write on within a few milliseconds, and cannot be asked whether it has sent all. */
const QUIET_MS = 100;
/** Where lists are what is slow, an open and quiet watch must do. */
const LIST_WAIT_MS = 400;

/** Shows a pass every write since its list began. */
export class WriteFollower {
  /** Why writes may have been missed. The pass is then of no more use. */
  lost: 'forbidden' | 'interrupted' | undefined;
  private isWaitingForWrites = false;
  private events = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly path: string,
    private readonly pass: Pass,
    signal: AbortSignal,
  ) {
    void this.follow(signal);
  }

  /** Whether the pass has been shown every write that was made before this call. Throws at the deadline. */
  async catchUp(signal: AbortSignal | undefined): Promise<boolean> {
    const { resourceVersion: position } = this.pass;
    let present: string | undefined;
    // This list also makes the API server bring the cache that feeds the watch up to date.
    const options = { query: { limit: 1 }, accept: METADATA_LIST, signal };
    const listed = this.client.request<KubeObject>(this.path, options).then(
      ({ metadata }) => void (present = metadata.resourceVersion),
      () => {},
    );
    await Promise.race([listed, sleep(LIST_WAIT_MS, undefined, { signal })]);
    for (;;) {
      // Only a restore of etcd takes revisions backwards.
      if (present && isLater(position, present)) this.lost = 'interrupted';
      if (this.lost) return false;
      if (present && !isLater(present, this.pass.resourceVersion)) return true;
      const { events, isWaitingForWrites } = this;
      await sleep(QUIET_MS, undefined, { signal });
      // After a busy spell timers run before sockets are read.
      await setImmediate();
      if (isWaitingForWrites && this.events === events && !this.lost) return true;
    }
  }

  private async follow(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted && !this.lost; await rest(RETRY_MS, signal)) {
      try {
        await this.watch(signal);
        failures = 0;
      } catch (error) {
        // The cache of a large collection takes long to start.
        if (!hasStatus(error, 429)) failures++;
        if (hasStatus(error, 403)) this.lost = 'forbidden';
        else if (hasStatus(error, 410) || error instanceof CouldNotLook || failures >= MAX_FAILURES) break;
      }
    }
    this.lost ??= 'interrupted';
  }

  private async watch(signal: AbortSignal): Promise<void> {
    const { pass } = this;
    const events = this.client.watch<KubeObject>(this.path, {
      query: {
        resourceVersion: pass.resourceVersion,
        allowWatchBookmarks: true,
        timeoutSeconds: WATCH_SECONDS,
      },
      accept: pass.metadataOnly ? METADATA_ONLY : undefined,
      maxRetryWaitMs: FIRST_RETRY_MS,
      onOpen: () => this.note(true),
      signal,
    });
    try {
      for await (const { type, object } of events) {
        this.note(false);
        if (type !== 'BOOKMARK') await pass.apply(type, object);
        pass.resourceVersion = object.metadata.resourceVersion;
        this.note(true);
      }
    } finally {
      this.note(false);
    }
  }

  private note(isWaitingForWrites: boolean): void {
    this.isWaitingForWrites = isWaitingForWrites;
    this.events++;
  }
}
