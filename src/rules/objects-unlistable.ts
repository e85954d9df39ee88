import { convertsByWebhook, listableVersion } from '../crd/versions.ts';
import { ROOT } from '../schema/path.ts';
import type { Probe, Rule } from './types.ts';

/** Its probes only read the objects. A scan keeps the findings whose probe could not. */
export const objectsUnlistable: Rule = {
  id: 'objects-unlistable',
  kind: 'notice',
  action: 'warn',
  *onScan(crd) {
    const main = listableVersion(crd)?.name;
    const probe: Probe = { path: ROOT, harm: 'listed', prepare: () => () => true };
    yield { version: main, message: { key: 'crd-unchecked' }, probe };
    if (!convertsByWebhook(crd)) return;
    // Objects in the storage version list well while a broken webhook fails every other version.
    for (const { name, served } of crd.spec.versions) {
      if (!served || name === main) continue;
      const message = { key: 'version-unreadable' } as const;
      yield { version: name, message, probe: { ...probe, version: name, stopsEarly: true } };
    }
  },
};
