import { currentVersions, versionOf } from '../crd/managed-fields.ts';
import type { Crd, KubeObject } from '../crd/types.ts';
import { findVersion, storedVersions } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import { migrateCommand } from './shared/commands.ts';
import type { Observation, Rule } from './types.ts';

export const managedFieldsStale: Rule = {
  id: 'managed-fields-stale',
  kind: 'notice',
  action: 'warn',
  advice: 'Repair the managedFields of those objects.',
  onUpdate: ({ before, after }) =>
    before.spec.versions
      .filter(({ name }) => !findVersion(after, name))
      .map(({ name }) => ({
        ...namedIn(before, (version) => version === name),
        version: name,
        summary: 'server-side apply will fail on objects whose managedFields name this version',
      })),
  *onScan(crd) {
    const gone = new Set<string>();
    yield {
      ...namedIn(crd, (version) => !findVersion(crd, version) && Boolean(gone.add(version))),
      summary: 'server-side apply fails on objects whose managedFields name a version that is gone',
      afterProbe: () => ({
        version: [...gone].sort()[0],
        summary: `server-side apply fails on objects whose managedFields name ${[...gone].sort().join(' or ')}, which the CRD no longer has`,
      }),
    };
    const current = currentVersions(crd);
    for (const { name, served, deprecated } of crd.spec.versions) {
      const isGoing = !served || deprecated || storedVersions(crd).includes(name);
      if (!isGoing || current.has(name)) continue;
      yield {
        ...namedIn(crd, (named) => named === name),
        version: name,
        summary:
          'once this version is dropped, server-side apply will fail on objects whose managedFields name it',
      };
    }
  },
};

function namedIn(crd: Crd, isStale: (version: string) => boolean): Omit<Observation, 'summary'> {
  const test = (object: unknown): boolean =>
    ((object as KubeObject).metadata.managedFields ?? []).map(versionOf).filter(isStale).length > 0;
  return {
    advice: `Run \`${migrateCommand(crd)}\`, which repairs them.`,
    silent: 'unless-used',
    probe: { path: ROOT, verb: 'named by', prepare: () => test },
  };
}
