import { currentVersions, versionOf } from '../crd/managed-fields.ts';
import type { Crd, KubeObject } from '../crd/types.ts';
import { findVersion, storedVersions } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import type { Observation, Rule } from './types.ts';

export const managedFieldsStale: Rule = {
  id: 'managed-fields-stale',
  kind: 'notice',
  action: 'warn',
  onUpdate: ({ before, after }) =>
    before.spec.versions
      .filter(({ name }) => !findVersion(after, name))
      .map(({ name }) => ({
        ...namedIn(before, (version) => version === name),
        version: name,
        message: { key: 'apply-will-fail' },
      })),
  *onScan(crd) {
    const gone = new Set<string>();
    yield {
      ...namedIn(crd, (version) => !findVersion(crd, version) && Boolean(gone.add(version))),
      message: { key: 'apply-fails', versions: [] },
      afterProbe: () => ({
        version: [...gone].sort()[0],
        message: { key: 'apply-fails', versions: [...gone].sort() },
      }),
    };
    const current = currentVersions(crd);
    for (const { name, served, deprecated } of crd.spec.versions) {
      const isGoing = !served || deprecated || storedVersions(crd).includes(name);
      if (!isGoing || current.has(name)) continue;
      yield {
        ...namedIn(crd, (named) => named === name),
        version: name,
        message: { key: 'apply-fails-once-dropped' },
      };
    }
  },
};

function namedIn(crd: Crd, isStale: (version: string) => boolean): Omit<Observation, 'message'> {
  const test = (object: unknown): boolean =>
    ((object as KubeObject).metadata.managedFields ?? []).map(versionOf).filter(isStale).length > 0;
  return {
    advice: { key: 'advise-repair', crd: crd.metadata.name },
    silent: 'unless-used',
    probe: { path: ROOT, harm: 'named', prepare: () => test },
  };
}
