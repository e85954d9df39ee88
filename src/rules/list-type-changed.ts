import { sharesAt } from '../crd/field-sets.ts';
import { versionOf } from '../crd/managed-fields.ts';
import type { KubeObject } from '../crd/types.ts';
import type { CrdUpdate } from '../crd/update.ts';
import { convertsByWebhook } from '../crd/versions.ts';
import type { Place } from '../schema/compare.ts';
import { isolate, isSubset, uniqueBy } from '../schema/constraints.ts';
import { formatPath } from '../schema/path.ts';
import type { Schema } from '../schema/types.ts';
import { admits } from '../schema/value-types.ts';
import { groupBy } from '../util/group-by.ts';
import type { JsonObject } from '../util/json.ts';
import { rejectedBy, rejectedDefaults, validationRule } from './shared/validation-rule.ts';
import type { Finding, Observation, Rule } from './types.ts';

const KEYWORDS = ['x-kubernetes-list-type', 'x-kubernetes-list-map-keys'] as const;

const uniqueness = validationRule('list-type-changed', KEYWORDS, (place) => {
  const [before, after] = [place.before.schema, place.after.schema];
  const [old, next] = [uniqueBy(before), uniqueBy(after)];
  if (!next || !admits(before, 'array') || (before.maxItems ?? Infinity) <= 1) return [];
  // Items that differ in some keys also differ in more keys, and as a whole.
  const stillUnique = old && (next === 'value' || (old !== 'value' && isSubset(old, next)));
  if (stillUnique) return rejectedDefaults(place, ...KEYWORDS);
  const change = { key: 'unique', keys: next === 'value' ? [] : next } as const;
  return [rejectedBy(place, isolate(change, before, after, ...KEYWORDS))];
});

export const listTypeChanged: Rule = {
  ...uniqueness,
  *onUpdate(update, memory) {
    yield* uniqueness.onUpdate?.(update, memory) ?? [];
    yield* newlyAtomic(update);
  },
};

/** Server-side apply merges a set, a map list or an object entry by entry, and replaces an atomic one whole. */
function* newlyAtomic({ before, after, versions, crossings }: CrdUpdate): Generator<Observation | Finding> {
  const isConverted = convertsByWebhook(before) || convertsByWebhook(after);
  function* sharedIn(changed: Place[], appliedIn: string, version: string): Generator<Observation> {
    const isComparable = (written: string): boolean => written === appliedIn || !isConverted;
    for (const place of changed) {
      if (!becomesAtomic(place.before.schema, place.after.schema)) continue;
      yield {
        version,
        path: formatPath(place),
        message: { key: 'now-atomic' },
        advice: { key: 'advise-one-manager' },
        silent: 'unless-used',
        probe: {
          version: appliedIn,
          path: place,
          harm: 'shared',
          prepare: () => (_value, object) => object && isShared(object, place, appliedIn, isComparable),
        },
      };
    }
  }

  for (const { name, after: next, changed } of versions)
    if (next.served) yield* sharedIn(changed, name, name);
  // No entry is lost until a manager moves to the other version, so this only warns.
  for (const { source, target, changed } of crossings) {
    if (!source.storage || !target.served) continue;
    for (const found of sharedIn(changed, source.name, target.name))
      yield { ...found, rule: { ...listTypeChanged, action: 'warn' } };
  }
}

function becomesAtomic(before: Schema, after: Schema): boolean {
  if (uniqueBy(before)) return admits(after, 'array') && !uniqueBy(after);
  return after['x-kubernetes-map-type'] === 'atomic' && before['x-kubernetes-map-type'] !== 'atomic';
}

/** Whether a manager applies some entries through this version while another owns entries that it does not. */
function isShared(
  { metadata }: KubeObject,
  place: Place,
  version: string,
  isComparable: (version: string) => boolean,
): boolean {
  const entries = (metadata.managedFields ?? []).filter((entry) => isComparable(versionOf(entry)));
  if (entries.length < 2) return false;
  const shares = entries.flatMap((entry) => sharesAt(entry, place).map((share) => ({ entry, ...share })));
  return [...groupBy(shares, ({ instance }) => instance).values()].some((owners) =>
    owners.some(
      ({ entry, fields }) =>
        entry.operation === 'Apply' &&
        versionOf(entry) === version &&
        owners.some((other) => !covers(fields, other.fields)),
    ),
  );
}

function covers(own: JsonObject, other: JsonObject): boolean {
  return Object.entries(other).every(
    ([key, below]) =>
      key === '.' || (Object.hasOwn(own, key) && covers(own[key] as JsonObject, below as JsonObject)),
  );
}
