import { randomBytes } from 'node:crypto';
import { SchemaLag } from '../../cluster/schema-lag.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';
import { clip } from '../../util/text.ts';
import { readObjects, waitForSchema } from './read-objects.ts';
import type { Cause, Origin, SnapshotInfo, SnapshotTarget } from './types.ts';

export interface SaveOptions {
  user: string;
  cause: Cause;
  /** The update that is about to be made. */
  after?: Crd;
  /** Told how many objects have been read so far. */
  onProgress?: (objects: number) => void;
  signal?: AbortSignal;
}

/** Saves a live CRD and all its objects. If it cannot, it throws and leaves nothing. */
export function saveCrd(
  client: KubeClient,
  crd: Crd,
  target: SnapshotTarget,
  { user, cause, after, onProgress, signal }: SaveOptions,
): Promise<SnapshotInfo> {
  async function* batches(): AsyncGenerator<KubeObject[]> {
    await waitForSchema(crd, new SchemaLag(), signal);
    let read = 0;
    for await (const { items } of readObjects(client, crd, { signal })) {
      yield items;
      read += items.length;
      onProgress?.(read);
    }
  }
  return target.write(newOrigin(crd, user, cause), { crd, after }, batches(), signal);
}

/** The id reads like `widgets-20270104-153000-9f3a1c`, and fits in a label. */
export function newOrigin({ metadata, spec }: Crd, user: string, cause: Cause): Origin {
  const time = new Date().toISOString();
  const stamp = time.slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  const id = `${spec.names.plural.slice(0, 30)}-${stamp}-${randomBytes(3).toString('hex')}`;
  return { id, crd: metadata.name, time, user: clip(user, 200), cause };
}
