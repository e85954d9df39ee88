import { findVersion } from '../crd/versions.ts';
import type { Rule } from './types.ts';

export const versionRemoved: Rule = {
  id: 'version-removed',
  kind: 'notice',
  action: 'warn',
  advice: 'Move clients and manifests to a version that is still served.',
  onUpdate: ({ before, after }) =>
    before.spec.versions
      .filter(({ name, served }) => served && !findVersion(after, name)?.served)
      .map(({ name }) => ({
        version: name,
        summary: 'is no longer served, so clients that use it will fail',
      })),
};
