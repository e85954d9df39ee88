// The ways in which one schema fails to hold what another did, within a version or from one version to another.
import type { Place, Removal, SchemaDiff } from '../../schema/compare.ts';
import { isOldDefault } from '../../schema/defaults.ts';
import { formatPath, ITEMS } from '../../schema/path.ts';
import { impliedFields } from '../../schema/slot.ts';
import { admits, FREE_FORM, typeName, typeOf, VALUE_TYPES } from '../../schema/value-types.ts';
import { isObject } from '../../util/json.ts';
import type { Harm } from '../messages/index.ts';
import type { LossMessage } from '../messages/schema.ts';
import type { Observation, Probe, ValueTest } from '../types.ts';

type Loss = Observation<LossMessage> & { probe: Probe };

function loss(
  version: string,
  path: Place | Removal,
  message: LossMessage,
  harm: Harm,
  prepare: () => ValueTest,
): Loss {
  return { version, path: formatPath(path), message, probe: { version, path, harm, prepare } };
}

/** A value equal to the default that is pruned with it is not data, whether or not it was ever stored. */
function unlessDefault(place: Place | Removal, test: (value: unknown) => boolean): () => ValueTest {
  return () => {
    const isDefault = isOldDefault(place);
    return (value, object) => test(value) && !isDefault(value, object);
  };
}

export function* removedFields(version: string, { removed }: SchemaDiff): Generator<Loss> {
  for (const path of removed)
    yield loss(
      version,
      path,
      { key: 'pruned' },
      'set',
      unlessDefault(path, () => true),
    );
}

export function* prunedFreeForm(version: string, { changed }: SchemaDiff): Generator<Loss> {
  for (const place of changed) {
    if (!place.prunesAllBut) continue;
    const kept = new Set([...place.prunesAllBut, ...Object.keys(impliedFields(place.after) ?? {})]);
    // Lists that neither schema describes have no place of their own, so the objects in them count here.
    const looksInLists = !place.before.schema.items && !place.after.schema.items;
    const holdsOthers = (value: unknown): boolean =>
      isObject(value)
        ? Object.keys(value).some((key) => !kept.has(key))
        : looksInLists && Array.isArray(value) && value.some(holdsOthers);
    yield {
      ...loss(version, place, { key: 'undeclared-pruned' }, 'present', unlessDefault(place, holdsOthers)),
      silent: followsFromAbove(place) ? 'unless-used' : undefined,
    };
  }
}

/** Content that was free only because something above it was, and that something is already reported. */
function followsFromAbove(place: Place): boolean {
  if (place.before.unknownFields !== 'kept-throughout') return false;
  for (let at = place.parent; at; at = at.parent) if (at.prunesAllBut) return true;
  return false;
}

export function* narrowedTypes(version: string, { changed }: SchemaDiff): Generator<Loss> {
  for (const place of changed) {
    const [before, after] = [place.before.schema, place.after.schema];
    const lost: unknown[] = VALUE_TYPES.filter((type) => admits(before, type) && !admits(after, type));
    if (lost.length === 0) continue;
    const message = { key: 'type-narrowed', from: typeName(before), to: typeName(after) } as const;
    // Declaring a free-form subtree narrows every type in it. One finding at its top stands for them all.
    const { parent } = place;
    const isBelowTop = before === FREE_FORM && (parent?.prunesAllBut ?? parent?.before.schema === FREE_FORM);
    const implied = isBelowTop || place.prunesAllBut;
    yield {
      ...loss(version, place, message, 'wrong-type', () => (value) => lost.includes(typeOf(value))),
      silent: implied ? 'unless-used' : undefined,
    };
  }
}

/** The API server replaces a null that is not allowed with the default, or drops it. In a list it fails the type. */
function losesNull({ step, before, after }: Place): boolean {
  if (!before.schema.nullable || after.schema.nullable) return false;
  return step !== ITEMS || after.schema.default != null || typeName(after.schema) !== 'any';
}

export function lostNulls(version: string, { changed }: SchemaDiff): Loss[] {
  return changed.filter(losesNull).map((place) => ({
    ...loss(
      version,
      place,
      { key: 'null-dropped' },
      'null',
      unlessDefault(place, (value) => value === null),
    ),
    silent: place.before.schema === FREE_FORM ? 'unless-used' : undefined,
  }));
}
