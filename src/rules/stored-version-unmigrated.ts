import { isLateWrite, isProven, retiredVersions } from '../crd/storage-record.ts';
import type { KubeObject } from '../crd/types.ts';
import { findVersion } from '../crd/versions.ts';
import { isVouchedFor, reportsMigration } from '../crd/voucher.ts';
import { own } from '../util/json.ts';
import { ROOT } from '../schema/path.ts';
import type { MigrationMessage } from './messages/migration.ts';
import { anyObject } from './shared/any-object.ts';
import type { Observation, Rule } from './types.ts';

export const storedVersionUnmigrated: Rule = {
  id: 'stored-version-unmigrated',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, after }, { retired }) {
    const crd = before.metadata.name;
    const landedLate = (version: string, message: MigrationMessage): Observation[] => {
      const mark = own(retired, version);
      if (!mark?.late?.length) return [];
      const advice = { key: 'advise-migrate-late', crd, version, mark } as const;
      return [{ version, message, advice, ...unproven((written) => isLateWrite(mark, written)) }];
    };
    for (const { name } of before.spec.versions) {
      if (!findVersion(after, name)) yield* landedLate(name, { key: 'drop-unproven' });
    }

    const remaining = after.status?.storedVersions;
    // Published manifests carry an empty list, which means nothing.
    if (!remaining?.length || isVouchedFor(before)) return;
    for (const version of before.status?.storedVersions ?? []) {
      if (remaining.includes(version) || !findVersion(after, version)) continue;
      // Tokens stand for the message, so what differs between replicas goes in the advice. Requests share
      // evidence only when their advice is the same, so it holds the mark that the probe tests.
      const message = { key: 'trim-unproven' } as const;
      // Kubernetes' migrator has written every object that it could see.
      if (reportsMigration(before, after)) {
        yield* landedLate(version, message);
        continue;
      }
      const { cause = 'unknown', watermark, seenAt, late } = own(retired, version) ?? {};
      const mark = { watermark, seenAt, late };
      yield {
        version,
        message,
        advice: late?.length
          ? { key: 'advise-migrate-late', crd, version, mark }
          : { key: 'advise-migrate-to-prove', crd, version, cause, mark },
        ...unproven((written) => !isProven(mark, written)),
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

function unproven(
  test: (resourceVersion: string | undefined) => boolean,
): Pick<Observation, 'silent' | 'probe'> {
  const isUnproven = (object: unknown): boolean => test((object as KubeObject).metadata.resourceVersion);
  return { silent: 'if-unused', probe: { path: ROOT, harm: 'unproven', prepare: () => isUnproven } };
}
