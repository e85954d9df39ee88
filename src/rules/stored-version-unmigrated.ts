import type { KubeObject } from '../crd/types.ts';
import { findVersion } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import { migrateCommand } from './shared/commands.ts';
import type { Rule } from './types.ts';

export const storedVersionUnmigrated: Rule = {
  id: 'stored-version-unmigrated',
  kind: 'data',
  action: 'deny-if-used',
  advice: 'Rewrite every object before the trim.',
  *onUpdate({ before, after }, { watermarks }) {
    const remaining = after.status?.storedVersions;
    // Published manifests carry an empty list, which means nothing.
    if (!remaining?.length) return;
    for (const version of before.status?.storedVersions ?? []) {
      if (remaining.includes(version) || !findVersion(after, version)) continue;
      const watermark = Number(watermarks?.[version] ?? before.metadata.resourceVersion);
      yield {
        version,
        summary: 'leaves status.storedVersions while objects may still be stored in it',
        advice: `Run \`${migrateCommand(before)}\`, which rewrites every object and then trims the list.`,
        silent: 'if-unused',
        probe: {
          path: ROOT,
          verb: 'no proof of a rewrite for',
          prepare: () => (object) => !(Number((object as KubeObject).metadata.resourceVersion) > watermark),
        },
      };
    }
  },
};
