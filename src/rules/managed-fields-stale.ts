import type { KubeObject } from '../crd/types.ts';
import { findVersion } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import { migrateCommand } from './shared/commands.ts';
import type { Rule } from './types.ts';

export const managedFieldsStale: Rule = {
  id: 'managed-fields-stale',
  kind: 'notice',
  action: 'warn',
  advice: 'Repair the managedFields of those objects.',
  onUpdate: ({ before, after }) =>
    before.spec.versions
      .filter(({ name }) => !findVersion(after, name))
      .map(({ name }) => {
        const apiVersion = `${before.spec.group}/${name}`;
        const namesVersion = (object: unknown): boolean =>
          (object as KubeObject).metadata.managedFields?.some((entry) => entry.apiVersion === apiVersion) ??
          false;
        return {
          version: name,
          summary: 'server-side apply will fail on objects whose managedFields name this version',
          advice: `Run \`${migrateCommand(before)}\`, which repairs them.`,
          silent: 'unless-used',
          probe: { path: ROOT, verb: 'named by', prepare: () => namesVersion },
        };
      }),
};
