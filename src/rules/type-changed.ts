import { versionOf } from '../crd/managed-fields.ts';
import type { Place } from '../schema/compare.ts';
import { sparingDefaults } from './shared/filled-in.ts';
import { narrowedTypes } from './shared/schema-loss.ts';
import type { Probe, Rule } from './types.ts';

export const typeChanged: Rule = {
  id: 'type-changed',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, versions }) {
    for (const version of versions) {
      for (const { probe, ...loss } of narrowedTypes(version.name, version)) {
        const spared = sparingDefaults(before, probe.path as Place, probe.prepare);
        const prepare =
          version.after.served || version.after.storage ? spared : ifManagedIn(version.name, spared);
        yield { ...loss, probe: { ...probe, prepare } };
      }
    }
  },
};

/** A retired version validates nothing. Only server-side apply uses its types, for the managers that name it. */
function ifManagedIn(version: string, prepare: Probe['prepare']): Probe['prepare'] {
  return async (tools) => {
    const test = await prepare(tools);
    if (typeof test !== 'function') return test;
    return (value, object) =>
      (object?.metadata.managedFields?.some((entry) => versionOf(entry) === version) ?? true) &&
      test(value, object);
  };
}
