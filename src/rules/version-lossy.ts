import type { Crd, CrdVersion } from '../crd/types.ts';
import { versionSlot } from '../crd/update.ts';
import { convertsByWebhook, findVersion, storedVersions } from '../crd/versions.ts';
import { compareSchemas } from '../schema/compare.ts';
import { isWithin } from '../schema/path.ts';
import { narrowedTypes, prunedFreeForm, removedFields } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const versionLossy: Rule = {
  id: 'version-lossy',
  kind: 'data',
  action: 'deny-if-used',
  advice: 'Give that version the same fields, or convert between the versions with a webhook.',
  *onUpdate({ before, after, versions }) {
    if (convertsByWebhook(after)) return;
    for (const target of after.spec.versions) {
      const route = newRoute(before, target);
      if (!route) continue;
      const reported = new Set<string>();
      for (const name of storedVersions(before)) {
        const source = findVersion(before, name);
        if (!source || name === target.name) continue;
        const diff = compareSchemas(versionSlot(before, source), versionSlot(after, target));
        // What the source version itself drops is field-removed.
        const dropped = versions.flatMap((own) => (own.name === name ? removedFields(name, own) : []));
        for (const loss of [
          ...removedFields(name, diff),
          ...prunedFreeForm(name, diff),
          ...narrowedTypes(name, diff),
        ]) {
          const { path = '.', summary } = loss;
          if (reported.has(path + summary) || dropped.some((gone) => isWithin(path, gone.path ?? '.')))
            continue;
          reported.add(path + summary);
          yield { ...loss, version: target.name, summary: `${summary} on the way from ${name}, as ${route}` };
        }
      }
    }
  },
};

/** Why objects would now pass through this version unconverted, if they did not before. */
function newRoute(before: Crd, target: CrdVersion): string | undefined {
  const old = findVersion(before, target.name);
  if (target.storage && !old?.storage) return `${target.name} becomes the storage version`;
  if (target.served && !old?.served && !old?.storage) return `${target.name} is newly served`;
  if ((target.served || target.storage) && convertsByWebhook(before)) return 'conversion is turned off';
  return undefined;
}
