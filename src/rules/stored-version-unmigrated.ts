import { isLater, retiredVersions, type Retirement } from '../crd/storage-record.ts';
import type { KubeObject } from '../crd/types.ts';
import { findVersion } from '../crd/versions.ts';
import { isVouchedFor } from '../crd/voucher.ts';
import { own } from '../util/json.ts';
import { ROOT } from '../schema/path.ts';
import { anyObject } from './shared/any-object.ts';
import { migrateCommand } from './shared/commands.ts';
import type { Rule } from './types.ts';

export const storedVersionUnmigrated: Rule = {
  id: 'stored-version-unmigrated',
  kind: 'data',
  action: 'deny-if-used',
  advice: 'Rewrite every object before the trim.',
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
        // Tokens stand for the summary, so what differs between replicas goes in the advice.
        summary: 'leaves status.storedVersions while objects may still be stored in it',
        advice: `${explain(version, retirement)} Run \`${migrateCommand(before)}\`, which rewrites every object and then trims the list.`,
        silent: 'if-unused',
        probe: { path: ROOT, verb: 'no proof of a rewrite for', prepare: () => isUnproven },
      };
    }
  },
  onScan: (crd) =>
    retiredVersions(crd).map((version) => ({
      version,
      summary: 'is still in status.storedVersions, so an upgrade that drops it will be refused',
      advice: `Run \`${migrateCommand(crd)}\`.`,
      probe: anyObject('it may hold'),
    })),
};

function explain(version: string, retirement: Retirement | undefined): string {
  const ambiguity = 'and rewriting an object that is already in the storage version leaves no trace.';
  if (retirement?.watermark === undefined) {
    return retirement && retirement.cause !== 'unknown'
      ? 'Migration cannot be proven yet: the storage version changed moments ago.'
      : `Migration cannot be proven: the guard has no record of the switch from ${version}.`;
  }
  if (retirement.cause === 'switch') {
    return `Only a write made a few seconds after the switch from ${version}, or later, proves a rewrite.`;
  }
  return retirement.cause === 'rollback'
    ? `Migration cannot be proven for those objects: the storage version was rolled back, ${ambiguity}`
    : `Migration cannot be proven for those objects: the switch from ${version} predates the guard's record, ${ambiguity}`;
}
