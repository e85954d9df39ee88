import { retiredVersions } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { isVouchedFor } from '../../crd/voucher.ts';
import { Watermarks } from './watermarks.ts';
import type { Feature, GuardContext } from '../../admission/feature.ts';

/** A slow read of the state must leave time to look at the objects. */
const RECALL_MS = 2000;

/** Supplies the watermarks by which a trim of `status.storedVersions` is judged. */
export function migrationProof({ cluster, onStateError }: GuardContext): Feature {
  if (!cluster) return {};
  const watermarks = new Watermarks(cluster, (error) => onStateError('watermarks', error));
  watermarks.start();
  return {
    recall(before, after, deadline) {
      if (!isTrim(before, after) || isVouchedFor(before)) return {};
      const signal = AbortSignal.any([deadline(), AbortSignal.timeout(RECALL_MS)]);
      return watermarks.recall(before, signal).then(({ retired }) => ({ retired }));
    },
    stop: () => watermarks.stop(),
  };
}

function isTrim(before: Crd, after: Crd): boolean {
  const remaining = after.status?.storedVersions ?? [];
  return remaining.length > 0 && retiredVersions(before).some((version) => !remaining.includes(version));
}
