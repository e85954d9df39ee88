import { wasWrittenUnder } from '../crd/field-sets.ts';
import { createHiddenFieldFinder } from '../crd/hidden-fields.ts';
import { versionOf } from '../crd/managed-fields.ts';
import type { Crd, KubeObject } from '../crd/types.ts';
import { findVersion, listableVersion } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import type { Finding, Probe, Rule } from './types.ts';

/** Its probe only collects the paths. A scan then asks `hiddenAt` for a finding on each. */
export const fieldsHidden: Rule = {
  id: 'fields-hidden',
  kind: 'notice',
  action: 'warn',
  *onScan(crd) {
    if (crd.metadata.generation === 1) return;
    const names = hiddenPaths(crd);
    const probe = { ...probeFor((object) => names(object).length > 0), names };
    yield { message: { key: 'values-hidden' }, probe, silent: 'unless-used' };
  },
};

export function hiddenAt(crd: Crd, paths: string[]): Finding[] {
  const hiddenIn = hiddenPaths(crd);
  return paths.map((path) => ({
    rule: fieldsHidden,
    version: listableVersion(crd)?.name,
    path,
    message: { key: 'values-hidden' },
    probe: probeFor((object) => hiddenIn(object).includes(path)),
    silent: 'unless-used',
  }));
}

function probeFor(test: (object: KubeObject) => boolean): Probe {
  return { path: ROOT, harm: 'named', prepare: () => (object) => test(object as KubeObject) };
}

/** `managedFields` go on naming a field after a write has erased it, and after a migration away from its version. */
function hiddenPaths(crd: Crd): (object: KubeObject) => string[] {
  const find = createHiddenFieldFinder(crd);
  return (object) => {
    if (wasWrittenUnder(crd, object)) return [];
    const managedFields = object.metadata.managedFields?.filter((entry) =>
      findVersion(crd, versionOf(entry)),
    );
    return find({ ...object.metadata, managedFields });
  };
}
