// With no conversion webhook, every version reads and writes the same stored content by its own schema.
import { compareSchemas, type SchemaDiff } from '../schema/compare.ts';
import { slotAt } from '../schema/slot.ts';
import type { Crd, CrdVersion } from './types.ts';
import { convertsByWebhook, findVersion, storedVersions, versionSlot } from './versions.ts';

/** Why content now meets a version's schema. `declared`: the version gains fields that it used to hide. */
export type Route = 'storage' | 'served' | 'conversion-off' | 'declared';

/** Content in the shape of one version that passes through another. */
export interface Crossing extends SchemaDiff {
  source: CrdVersion;
  target: CrdVersion;
  route: Route;
}

export interface Crossings {
  crossings: Crossing[];
  /** The first version that the limits below left out. */
  uncompared?: string;
}

/** The work grows with fields times versions, so a small request could otherwise take any time and memory. */
const MAX_CROSSINGS = 32;
const MAX_DIFFERENCES = 5000;

/** The crossings that an update opens. `gainers` are the versions that newly declare fields which are stored. */
export function newCrossings(before: Crd, after: Crd, gainers: ReadonlySet<string>): Crossings {
  if (convertsByWebhook(after)) return { crossings: [] };
  function* pairs(): Generator<VersionPair> {
    for (const target of after.spec.versions) {
      const route = newRoute(before, target) ?? (gainers.has(target.name) ? 'declared' : undefined);
      if (route) for (const source of sourcesOf(before, after, target)) yield { source, target, route };
    }
  }
  return cross(before, after, pairs());
}

/** From one version of a CRD to each other that it serves with no conversion. */
export function standingCrossings(crd: Crd, source: CrdVersion): Crossing[] {
  if (convertsByWebhook(crd)) return [];
  const targets = crd.spec.versions.filter((target) => target.served && target.name !== source.name);
  return cross(
    crd,
    crd,
    targets.map((target) => ({ source, target, route: 'served' })),
  ).crossings;
}

type VersionPair = Pick<Crossing, 'source' | 'target' | 'route'>;

function cross(before: Crd, after: Crd, pairs: Iterable<VersionPair>): Crossings {
  const crossings: Crossing[] = [];
  let differences = 0;
  for (const pair of pairs) {
    const { source, target, route } = pair;
    if (differences > MAX_DIFFERENCES || crossings.length === MAX_CROSSINGS)
      return { crossings, uncompared: target.name };
    const diff = compareSchemas(versionSlot(before, source), versionSlot(after, target));
    const old = route === 'declared' && findVersion(before, target.name);
    if (old) {
      const known = versionSlot(before, old);
      // What the version prunes it pruned before, and what it kept is judged within the version.
      diff.removed = [];
      diff.changed = diff.changed.filter((place) => !slotAt(known, place));
      for (const place of diff.changed) place.prunesAllBut = undefined;
    }
    differences += diff.removed.length + diff.changed.length;
    crossings.push({ ...pair, ...diff });
  }
  return { crossings };
}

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
