import { findVersion } from '../crd/versions.ts';
import type { Rule } from './types.ts';

export const versionRemoved: Rule = {
  id: 'version-removed',
  kind: 'notice',
  action: 'warn',
  onUpdate: ({ before, after }) =>
    before.spec.versions
      .filter(({ name, served }) => served && !findVersion(after, name)?.served)
      .map(({ name }) => ({
        version: name,
        message: { key: 'version-unserved' },
      })),
};
