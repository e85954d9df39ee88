import { findVersion, storedVersions } from '../crd/versions.ts';
import { anyObject } from './shared/any-object.ts';
import type { Rule } from './types.ts';

export const storedVersionRemoved: Rule = {
  id: 'stored-version-removed',
  kind: 'data',
  action: 'deny',
  onUpdate: ({ before, after }) =>
    storedVersions(before)
      .filter((version) => !findVersion(after, version))
      .map((version) => ({
        version,
        message: { key: 'stored-version-dropped' },
        advice: { key: 'advise-migrate-before-drop', crd: before.metadata.name },
        probe: anyObject('exists'),
      })),
};
