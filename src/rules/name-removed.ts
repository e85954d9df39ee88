import type { CrdVersion } from '../crd/types.ts';
import type { Observation, Rule } from './types.ts';

export const nameRemoved: Rule = {
  id: 'name-removed',
  kind: 'notice',
  action: 'warn',
  onUpdate: ({ before, after, versions }) => [
    ...gone('shortName', before.spec.names.shortNames, after.spec.names.shortNames),
    ...gone('category', before.spec.names.categories, after.spec.names.categories),
    ...versions
      .filter((version) => version.before.served && version.after.served)
      .flatMap((version) =>
        gone('selectableField', selectable(version.before), selectable(version.after), version.name),
      ),
  ],
};

function selectable(version: CrdVersion): string[] | undefined {
  return version.selectableFields?.map(({ jsonPath }) => jsonPath);
}

function gone(
  kind: 'shortName' | 'category' | 'selectableField',
  before?: string[],
  after?: string[],
  version?: string,
): Observation[] {
  return (before ?? [])
    .filter((name) => !after?.includes(name))
    .map((name) => ({ version, message: { key: 'name-removed', kind, name } }));
}
