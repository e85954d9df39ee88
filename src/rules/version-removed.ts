import { versionOf } from '../crd/managed-fields.ts';
import { owningRelease } from '../crd/ownership.ts';
import type { KubeObject, ManagedFieldsEntry } from '../crd/types.ts';
import { findVersion } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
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
        probe: {
          path: ROOT,
          harm: 'written-through',
          prepare: () => (object) => writers(object as KubeObject, name).length > 0,
          names: (object) => writers(object, name),
        },
      })),
};

const isHelm = ({ manager = '' }: ManagedFieldsEntry): boolean => /helm/i.test(manager);

/** Who writes the object through this version. Helm cannot read a release that holds an object in a version that is gone. */
function writers(object: KubeObject, version: string): string[] {
  const all = object.metadata.managedFields ?? [];
  // A manager that has moved on leaves its old entry behind, for the fields that it has not changed since.
  const hasMovedOn = ({ manager, time = '' }: ManagedFieldsEntry): boolean =>
    all.some(
      (other) => other.manager === manager && versionOf(other) !== version && (other.time ?? '') > time,
    );
  const entries = all.filter((entry) => versionOf(entry) === version && !hasMovedOn(entry));
  const release = owningRelease(object);
  // A program that embeds Helm writes under its own name.
  const isRelease = release && (all.some(isHelm) ? entries.some(isHelm) : entries.length > 0);
  const managers = entries.filter((entry) => !(isRelease && isHelm(entry)));
  return [
    ...(isRelease ? [`Helm release ${release}`] : []),
    ...managers.map(({ manager }) => `manager ${manager}`),
  ];
}
