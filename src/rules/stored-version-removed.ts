import { migrateCommand } from './shared/commands.ts';
import { findVersion, storedVersions } from '../crd/versions.ts';
import { anyObject } from './shared/any-object.ts';
import type { Rule } from './types.ts';

export const storedVersionRemoved: Rule = {
  id: 'stored-version-removed',
  kind: 'data',
  action: 'deny',
  advice: 'Keep the version until no object is stored in it.',
  onUpdate: ({ before, after }) =>
    storedVersions(before)
      .filter((version) => !findVersion(after, version))
      .map((version) => ({
        version,
        summary: 'leaves spec.versions, so objects stored in it could no longer be read',
        advice: `Keep the version, make another the storage version, and run \`${migrateCommand(before)}\` before you drop it.`,
        probe: anyObject('the CRD has'),
      })),
};
