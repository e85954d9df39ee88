// Merges an object's lost values into it as it is today, and nothing else.
import type { ObjectMeta } from '../../../crd/types.ts';
import { coerce } from '../../../schema/coerce.ts';
import { formatPath, ITEMS, type Path, ROOT } from '../../../schema/path.ts';
import { fieldSlot, itemsSlot, type Slot } from '../../../schema/slot.ts';
import { isObject, type JsonObject, own, sameJson } from '../../../util/json.ts';
import { Claims, type Entry, sameManager } from './field-managers.ts';
import { matchItems } from './match-items.ts';
import { type LostPlace, Places } from './places.ts';

export interface MergeSide {
  /** Every field but `apiVersion`, `kind` and `metadata`. */
  content: JsonObject;
  metadata: ObjectMeta;
}

export interface MergeOptions {
  /** The schema that the result is written through. */
  slot: Slot;
  places: readonly LostPlace[];
  /** With the subresource, a write of the status leaves the generation as it is. */
  hasStatusSubresource: boolean;
  /** The user named the places, so nothing else is looked for, and no absence is taken for an edit. */
  isMove: boolean;
}

/** The sets hold paths. */
export interface Merge {
  content: JsonObject;
  /** Lost, and now in `content`. */
  restored: Set<string>;
  /** At a place that was lost, but in the object all the same, as when etcd still held them. */
  intact: Set<string>;
  /** Changed or removed by a later edit, which stands. */
  edited: Set<string>;
  /** The schema has no place for them. */
  homeless: Set<string>;
  /** In a list item that can no longer be told from the others. */
  unmatched: Set<string>;
  /** Missing, with no sign of whether they were pruned or removed. */
  unexplained: Set<string>;
}

interface Walk {
  path: Path;
  slot: Slot | undefined;
  places: Places;
  savedClaims: Claims;
  liveClaims: Claims;
  /** Nobody has edited this part of the object since it was saved. */
  isUnedited: boolean;
}

export function mergeLost(saved: MergeSide, live: MergeSide, options: MergeOptions): Merge {
  const isSameObject = saved.metadata.uid === live.metadata.uid;
  const readsHistory = isSameObject && !options.isMove;
  const savedEntries: Entry[] = (isSameObject && saved.metadata.managedFields) || [];
  const liveEntries: Entry[] = live.metadata.managedFields ?? [];
  const result: Merge = {
    content: live.content,
    restored: new Set(),
    intact: new Set(),
    edited: new Set(),
    homeless: new Set(),
    unmatched: new Set(),
    unexplained: new Set(),
  };

  /**
   * Removing a value takes it from its managers, while pruning leaves them naming it. An Apply manager also lets go
   * of a pruned field that it no longer sends, and may take over the fields of an Update manager.
   */
  function wasRemovedByHand({ savedClaims, liveClaims }: Walk): boolean {
    const persists = (entry: Entry): boolean => liveEntries.some((other) => sameManager(entry, other));
    const isTracked =
      savedEntries.some(persists) && liveEntries.every(({ operation }) => operation !== 'Apply');
    return (
      liveClaims.all.length === 0 &&
      savedClaims.exact.some((entry) => entry.operation === 'Update' && (isTracked || persists(entry)))
    );
  }

  /** Whether a default that the object shows is only filling in, and was not chosen by anyone. */
  function isFiller(value: unknown, lost: LostPlace[], walk: Walk): boolean {
    const { slot, savedClaims, liveClaims, isUnedited } = walk;
    if (slot?.schema.default == null || !sameJson(value, coerce(slot.schema.default, slot))) return false;
    const isNewcomer = (entry: Entry): boolean => !savedClaims.all.some((old) => sameManager(entry, old));
    if (isSameObject && !isUnedited && liveClaims.exact.some(isNewcomer)) return false;
    const isOld = (entry: Entry): boolean =>
      savedEntries.some((old) => sameManager(entry, old) && old.time === entry.time);
    // An atomic list has an owner whatever is in it, which says little about a field that nobody knew of.
    const claims = options.isMove ? liveClaims.exact : liveClaims.all;
    return isUnedited || lost.some(({ wasHidden }) => wasHidden) || claims.every(isOld);
  }

  function restore(value: unknown, { path, slot }: Walk): unknown {
    const fitted = fit(value, slot, path, result.homeless);
    if (fitted !== undefined) result.restored.add(formatPath(path));
    return fitted;
  }

  function merge(old: unknown, now: unknown, walk: Walk): unknown {
    const { path, slot, places } = walk;
    // A value that a manager owned was stored, so a new default cannot have replaced it.
    const lost = places
      .losing(old)
      .filter(({ only }) => !isObject(only) || walk.savedClaims.exact.length === 0);
    const isNamed = lost.length > 0;
    if (sameJson(old, now) || (isNamed && slot && sameJson(coerce(old, slot), now))) {
      if (places.within(old) !== undefined) result.intact.add(formatPath(path));
      return now;
    }
    const isShown =
      readsHistory && (walk.isUnedited || (now === undefined && walk.liveClaims.exact.length > 0));
    if (now === undefined) {
      const isRemoved = readsHistory && wasRemovedByHand(walk) && !lost.some(({ isErased }) => isErased);
      if (isShown || (isNamed && !isRemoved)) return restore(old, walk);
      const part = places.within(old);
      if (part !== undefined && places.isCreated) return restore(part, walk);
      if (part !== undefined) result.edited.add(formatPath(path));
      else if (readsHistory && !isRemoved) result.unexplained.add(formatPath(path));
      return now;
    }
    if ((isNamed || isShown) && isFiller(now, lost, walk)) return restore(old, walk);

    let merged: unknown = now;
    if (isObject(old) && isObject(now)) merged = mergeFields(old, now, walk);
    else if (Array.isArray(old) && Array.isArray(now)) merged = mergeItems(old, now, walk);
    else if (places.within(old) !== undefined) result.edited.add(formatPath(path));
    if (isNamed && !sameJson(merged, old)) result.edited.add(formatPath(path));
    return merged;
  }

  function mergeFields(old: JsonObject, now: JsonObject, walk: Walk): JsonObject {
    const isAtomic = walk.slot?.schema['x-kubernetes-map-type'] === 'atomic';
    const fields = new Map(Object.entries(now));
    for (const [name, value] of Object.entries(old)) {
      const isStatus = walk.path === ROOT && name === 'status' && options.hasStatusSubresource;
      const merged = merge(value, own(now, name), {
        path: { parent: walk.path, step: name },
        slot: walk.slot && fieldSlot(walk.slot, name),
        places: walk.places.below(name),
        savedClaims: walk.savedClaims.field(name, isAtomic),
        liveClaims: walk.liveClaims.field(name, isAtomic),
        isUnedited: walk.isUnedited && !isStatus,
      });
      if (merged !== undefined) fields.set(name, merged);
    }
    return Object.fromEntries(fields);
  }

  function mergeItems(old: unknown[], now: unknown[], walk: Walk): unknown[] {
    const slot = walk.slot && itemsSlot(walk.slot);
    const places = walk.places.below(ITEMS);
    const path: Path = { parent: walk.path, step: ITEMS };
    const { savedIndex, doubtful } =
      walk.isUnedited && old.length === now.length
        ? { savedIndex: [...now.keys()], doubtful: [] }
        : matchItems(old, now, walk.slot?.schema['x-kubernetes-list-map-keys'], (item) =>
            places.without(slot ? coerce(item, slot) : item),
          );
    const [matched, inDoubt] = [new Set(savedIndex), new Set(doubtful)];
    for (const [index, item] of old.entries()) {
      if (matched.has(index) || places.within(item) === undefined) continue;
      (inDoubt.has(index) ? result.unmatched : result.edited).add(formatPath(path));
    }
    return now.map((item, position) => {
      const index = savedIndex[position];
      if (index === undefined) return item;
      const claims = {
        savedClaims: walk.savedClaims.item(old[index]),
        liveClaims: walk.liveClaims.item(item),
      };
      return merge(old[index], item, { ...walk, ...claims, path, slot, places });
    });
  }

  const { generation } = saved.metadata;
  result.content = mergeFields(saved.content, live.content, {
    path: ROOT,
    slot: options.slot,
    places: new Places(options.places),
    savedClaims: Claims.of(savedEntries),
    liveClaims: Claims.of(liveEntries),
    // Pruning does not raise the generation, since the API server prunes what it compares a write with.
    isUnedited: isSameObject && generation !== undefined && generation === live.metadata.generation,
  });
  return result;
}

/** The value without what the slot would prune, whose paths are added to `homeless`. */
export function fit(value: unknown, slot: Slot | undefined, path: Path, homeless: Set<string>): unknown {
  if (!slot || (value === null && !slot.schema.nullable)) {
    // An empty parent, such as one that a move has left behind, is no loss.
    if (!sameJson(value, {})) homeless.add(formatPath(path));
    return undefined;
  }
  if (Array.isArray(value)) {
    const items = itemsSlot(slot);
    return value.map((item) => fit(item, items, { parent: path, step: ITEMS }, homeless) ?? null);
  }
  if (!isObject(value) || slot.unknownFields === 'kept-throughout') return value;
  const fields = Object.entries(value).map(
    ([step, field]) => [step, fit(field, fieldSlot(slot, step), { parent: path, step }, homeless)] as const,
  );
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
}
