import { isLater, retiredVersions } from '../crd/storage-record.ts';
import type { KubeObject } from '../crd/types.ts';
import { findVersion } from '../crd/versions.ts';
import { isVouchedFor } from '../crd/voucher.ts';
import { own } from '../util/json.ts';
import { ROOT } from '../schema/path.ts';
import { anyObject } from './shared/any-object.ts';
import type { Rule } from './types.ts';

export const storedVersionUnmigrated: Rule = {
  id: 'stored-version-unmigrated',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, after }, { retired }) {
    const remaining = after.status?.storedVersions;
    // Published manifests carry an empty list, which means nothing.
    if (!remaining?.length || isVouchedFor(before)) return;
    for (const version of before.status?.storedVersions ?? []) {
      if (remaining.includes(version) || !findVersion(after, version)) continue;
      const retirement = own(retired, version);
      const isUnproven = (object: unknown): boolean =>
        !isLater((object as KubeObject).metadata.resourceVersion, retirement?.watermark);
      yield {
        version,
        // Tokens stand for the message, so what differs between replicas goes in the advice.
        message: { key: 'trim-unproven' },
        advice: {
          key: 'advise-migrate-to-prove',
          crd: before.metadata.name,
          version,
          cause: retirement?.cause ?? 'unknown',
          hasWatermark: retirement?.watermark !== undefined,
        },
        silent: 'if-unused',
        probe: { path: ROOT, harm: 'unproven', prepare: () => isUnproven },
      };
    }
  },
  onScan: (crd) =>
    retiredVersions(crd).map((version) => ({
      version,
      message: { key: 'still-stored' },
      advice: { key: 'advise-migrate', crd: crd.metadata.name },
      probe: anyObject('maybe-stored'),
    })),
};
