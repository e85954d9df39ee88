import type { ObjectMeta } from '../crd/types.ts';
import { follow, type Running } from '../kube/follow.ts';
import { listPages } from '../kube/list.ts';
import { CRDS_PATH } from '../kube/paths.ts';

/** Gets metadata alone. No call may wait or throw, since all subscribers share one watch. */
export interface CrdSubscriber {
  /** A CRD is new or may have changed. After a break in the watch, every CRD is shown again. */
  changed: (metadata: ObjectMeta) => void;
  /** Also for a CRD that went during a break. */
  deleted: (crd: { name: string; uid: string }) => void;
  /** Every change up to this resourceVersion has been shown. */
  reached?: (resourceVersion: string) => void;
  /** Changes go unseen from now until the next `reached`. Meanwhile etcd may even be restored to an earlier state. */
  interrupted?: () => void;
  /** The watch keeps failing. */
  failed?: (error: Error) => void;
}

/** An annotation may hold 256 KiB, so even metadata comes in small pages. */
const PAGE_SIZE = 25;

/** The one watch on the cluster's CRDs that all parts of a guard share. Subscribe before it starts. */
export class CrdWatch {
  private readonly subscribers: CrdSubscriber[] = [];
  private readonly namesByUid = new Map<string, string>();
  private isWatching = false;

  constructor(private readonly running: Running) {}

  subscribe(subscriber: CrdSubscriber): void {
    this.subscribers.push(subscriber);
  }

  /** Whether subscribers have been shown every CRD, and are being shown each change. */
  isCurrent(): boolean {
    return this.isWatching;
  }

  names(): Iterable<string> {
    return this.namesByUid.values();
  }

  /** Runs until the guard stops. */
  start(): void {
    const { client, log, stopping } = this.running;
    void follow(client, {
      collection: CRDS_PATH,
      list: () => this.list(),
      onEvent: ({ type, object: { metadata } }) => {
        if (type === 'DELETED') this.showDeleted(metadata.uid ?? '', metadata.name);
        else if (type !== 'BOOKMARK') this.showChanged(metadata);
        this.showReached(metadata.resourceVersion ?? '');
      },
      onInterrupted: () => {
        this.isWatching = false;
        for (const { interrupted } of this.subscribers) interrupted?.();
      },
      onProblem: (error) => {
        log.warn(`cannot watch ${CRDS_PATH}: ${error.message}`);
        for (const { failed } of this.subscribers) failed?.(error);
      },
      signal: stopping,
    });
  }

  private async list(): Promise<string> {
    const { client, stopping } = this.running;
    const unlisted = new Map(this.namesByUid);
    let position = '';
    const options = { metadataOnly: true, maxPageSize: PAGE_SIZE, signal: stopping };
    for await (const { items, resourceVersion } of listPages(client, CRDS_PATH, options)) {
      position ||= resourceVersion;
      for (const { metadata } of items) {
        unlisted.delete(metadata.uid ?? '');
        this.showChanged(metadata);
      }
    }
    for (const [uid, name] of unlisted) this.showDeleted(uid, name);
    this.isWatching = true;
    this.showReached(position);
    return position;
  }

  private showChanged(metadata: ObjectMeta): void {
    this.namesByUid.set(metadata.uid ?? '', metadata.name);
    for (const { changed } of this.subscribers) changed(metadata);
  }

  private showDeleted(uid: string, name: string): void {
    this.namesByUid.delete(uid);
    for (const { deleted } of this.subscribers) deleted({ name, uid });
  }

  private showReached(resourceVersion: string): void {
    for (const { reached } of this.subscribers) reached?.(resourceVersion);
  }
}
