import type { Crd, CrdVersion } from '../crd/types.ts';
import { versionSlot } from '../crd/update.ts';
import { convertsByWebhook, findVersion, storedVersions } from '../crd/versions.ts';
import { compareSchemas } from '../schema/compare.ts';
import { formatPath, type Path } from '../schema/path.ts';
import type { Route } from './messages/schema.ts';
import { lostNulls, narrowedTypes, prunedFreeForm, removedFields } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const versionLossy: Rule = {
  id: 'version-lossy',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, after, versions }) {
    if (convertsByWebhook(after)) return;
    for (const target of after.spec.versions) {
      const route = newRoute(before, target);
      if (!route) continue;
      const reported = new Set<string>();
      for (const source of sourcesOf(before, after, target)) {
        const { name } = source;
        const diff = compareSchemas(versionSlot(before, source), versionSlot(after, target));
        // What the source version itself drops is field-removed.
        const dropped = new Set(versions.find((own) => own.name === name)?.removed.map(formatPath));
        for (const loss of [removedFields, prunedFreeForm, narrowedTypes, lostNulls].flatMap((find) => [
          ...find(name, diff),
        ])) {
          const key = `${loss.path} ${JSON.stringify(loss.message)}`;
          if (reported.has(key) || liesUnder(loss.probe?.path, dropped)) continue;
          reported.add(key);
          yield {
            ...loss,
            version: target.name,
            message: {
              key: 'lost-between-versions',
              loss: loss.message,
              source: name,
              target: target.name,
              route,
            },
          };
        }
      }
    }
  },
};

/** Why objects would now pass through this version unconverted, if they did not before. */
function newRoute(before: Crd, target: CrdVersion): Route | undefined {
  const old = findVersion(before, target.name);
  if (target.storage && !old?.storage) return 'storage';
  if (target.served && !old?.served && !old?.storage) return 'served';
  if ((target.served || target.storage) && convertsByWebhook(before)) return 'conversion-off';
  return undefined;
}

/**
 * The versions whose content survives a write today. With no conversion that is the storage version's alone.
 * A webhook also carries that of the other stored versions, and carries each served version's into storage.
 * A version that holds no objects and stops being served has nothing more to carry.
 */
function sourcesOf(before: Crd, after: Crd, target: CrdVersion): CrdVersion[] {
  const stored = storedVersions(before);
  const isCarried = ({ name, served }: CrdVersion): boolean =>
    stored.includes(name) || Boolean(served && target.storage && findVersion(after, name)?.served);
  return before.spec.versions
    .filter(
      (version) =>
        version.name !== target.name &&
        (version.storage || (convertsByWebhook(before) && isCarried(version))),
    )
    .sort((a, b) => Number(b.storage ?? false) - Number(a.storage ?? false));
}

function liesUnder(path: Path | undefined, tops: Set<string>): boolean {
  for (let at = path; at && tops.size > 0; at = at.parent) if (tops.has(formatPath(at))) return true;
  return false;
}
