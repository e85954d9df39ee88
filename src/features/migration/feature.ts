import type { Feature, GuardContext } from '../../admission/feature.ts';
import { earlyTrim, type Retirement, retiredVersions } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { findVersion } from '../../crd/versions.ts';
import { isVouchedFor } from '../../crd/voucher.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Memory } from '../../rules/types.ts';
import { CREATE_LAG_MS, findLateWrites } from './late-writes.ts';
import { Watermarks } from './watermarks.ts';

/** A slow read of the state must leave time to look at the objects. */
const RECALL_MS = 2000;

/** Supplies the proof by which a trim of `status.storedVersions` is judged, and a drop that follows a quick one. */
export function migrationProof({ cluster, onStateError }: GuardContext): Feature {
  if (!cluster) return {};
  const watermarks = new Watermarks(cluster, (error) => onStateError('watermarks', error));
  watermarks.start();

  async function recallForTrim(client: KubeClient, crd: Crd, signal: AbortSignal): Promise<Memory> {
    const record = await watermarks.recall(crd, AbortSignal.any([signal, AbortSignal.timeout(RECALL_MS)]));
    const retired: [string, Retirement][] = [];
    for (const [version, run] of Object.entries(record.retired)) {
      const { watermark, seenAt } = run;
      // Writes may still be in flight, so those that have landed are looked at now.
      const late =
        watermark &&
        seenAt &&
        (await findLateWrites(client, crd, { watermark, seenAt }, signal).catch(() => {}));
      retired.push([version, late ? { ...run, seenAt: undefined, late } : run]);
    }
    return { retired: Object.fromEntries(retired) };
  }

  return {
    recall(before, after, deadline) {
      if (isTrim(before, after))
        return isVouchedFor(before) ? {} : recallForTrim(cluster.client, before, deadline());
      const dropped = before.spec.versions.filter(({ name }) => !findVersion(after, name));
      const trim = dropped.length > 0 && earlyTrim(before);
      if (!trim) return {};
      // A write from before the switch may have landed after the trim, which the CRD's last write is or follows.
      const { resourceVersion: watermark = '', generation: since = 0 } = before.metadata;
      const seenAt = Math.min(trim.switchStamp + 1000, trim.stamp - CREATE_LAG_MS);
      return findLateWrites(cluster.client, before, { watermark, seenAt }, deadline()).then(
        (late) => ({
          retired: Object.fromEntries(
            dropped.map(({ name }) => [name, { since, cause: 'switch', watermark, late } as const]),
          ),
        }),
        () => ({}),
      );
    },
    stop: () => watermarks.stop(),
  };
}

function isTrim(before: Crd, after: Crd): boolean {
  const remaining = after.status?.storedVersions ?? [];
  return remaining.length > 0 && retiredVersions(before).some((version) => !remaining.includes(version));
}
