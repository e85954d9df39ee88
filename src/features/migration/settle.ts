import { ownersOf } from '../../crd/managed-fields.ts';
import { SETTLE_MS } from '../../crd/storage-record.ts';
import type { ObjectMeta } from '../../crd/types.ts';

/** A CRD's metadata, and when it was read by `performance.now()`. */
export interface CrdReading {
  metadata: Pick<ObjectMeta, 'name' | 'uid' | 'generation'>;
  at: number;
}

/** Past the guard's watermark, so that an interrupted pass counts as proof too. */
const WAIT_MS = SETTLE_MS + 500;
/**
 * `managedFields` are stamped before admission, and a write may take 34 s from there to etcd. The rest allows for
 * the wait itself, and for API servers whose clocks differ.
 */
const SURELY_SETTLED_MS = 60_000;

/** How long a switch of the storage version may still need to take effect. `serverTime` is the API server's. */
export function timeToSettle(
  metadata: ObjectMeta,
  reading: CrdReading,
  serverTime: number | undefined,
): number {
  if (serverTime !== undefined && wasLastWrittenBefore(metadata, serverTime - SURELY_SETTLED_MS)) return 0;
  const isSame = metadata.uid === reading.metadata.uid && metadata.generation === reading.metadata.generation;
  return isSame ? reading.at + WAIT_MS - performance.now() : WAIT_MS;
}

function wasLastWrittenBefore(metadata: ObjectMeta, limit: number): boolean {
  const isTracked = ownersOf(metadata, 'spec', 'versions').length > 0;
  return isTracked && (metadata.managedFields ?? []).every(({ time = '' }) => Date.parse(time) < limit);
}
