import { currentVersions, versionOf } from '../crd/managed-fields.ts';
import type { Crd, KubeObject, ManagedFieldsEntry } from '../crd/types.ts';
import { findVersion, storedVersions } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import type { Finding, Observation, Rule } from './types.ts';

export const managedFieldsStale: Rule = {
  id: 'managed-fields-stale',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ before, after }) {
    for (const { name: version } of before.spec.versions) {
      if (findVersion(after, version)) continue;
      // `migrate` leaves alone the entries of a served version that is newer than the storage version.
      const advice = currentVersions(before).has(version)
        ? { advice: { key: 'advise-unserve-and-repair', crd: before.metadata.name, version } as const }
        : {};
      const isNamed = (entry: ManagedFieldsEntry): boolean => versionOf(entry) === version;
      const isApplied = (entry: ManagedFieldsEntry): boolean => isNamed(entry) && entry.operation === 'Apply';
      const applied: Finding = {
        ...withEntries(before, (entries) => entries.some(isApplied)),
        ...advice,
        // These objects are known to be managed by server-side apply. The others may never see one.
        rule: { ...managedFieldsStale, action: 'deny-if-used' },
        version,
        message: { key: 'applier-locked-out' },
      };
      yield applied;
      yield {
        ...withEntries(before, (entries) => entries.some(isNamed) && !entries.some(isApplied)),
        ...advice,
        version,
        message: { key: 'apply-will-fail' },
      };
    }
  },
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
  return withEntries(crd, (entries) => entries.map(versionOf).filter(isStale).length > 0);
}

function withEntries(
  crd: Crd,
  isStale: (entries: ManagedFieldsEntry[]) => boolean,
): Omit<Observation, 'message'> {
  const test = (object: unknown): boolean => isStale((object as KubeObject).metadata.managedFields ?? []);
  return {
    advice: { key: 'advise-repair', crd: crd.metadata.name },
    silent: 'unless-used',
    probe: { path: ROOT, harm: 'named', prepare: () => test },
  };
}
