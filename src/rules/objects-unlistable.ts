import { convertsByWebhook, listableVersion } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import type { Rule } from './types.ts';

/** Its probes only read the objects. A scan keeps the findings whose probe could not. */
export const objectsUnlistable: Rule = {
  id: 'objects-unlistable',
  kind: 'notice',
  action: 'warn',
  advice: 'Put any dropped version back in spec.versions, and repair the conversion webhook if there is one.',
  *onScan(crd) {
    const main = listableVersion(crd)?.name;
    const probe = { path: ROOT, verb: 'listed', prepare: () => () => true };
    yield { version: main, summary: 'this CRD is not fully checked', probe };
    if (!convertsByWebhook(crd)) return;
    // Objects in the storage version list well while a broken webhook fails every other version.
    for (const { name, served } of crd.spec.versions) {
      if (!served || name === main) continue;
      const summary = 'clients of this version cannot read the objects';
      yield { version: name, summary, probe: { ...probe, version: name, stopsEarly: true } };
    }
  },
};
