// Which item of a list today is which saved item. A wrong guess would give one item another's value.
import { groupBy } from '../../../util/group-by.ts';
import { canonicalJson, isObject, own } from '../../../util/json.ts';

export interface ItemMatch {
  /** For each live item, the index of the saved one. */
  savedIndex: (number | undefined)[];
  /** Saved items that may have been edited, so that nobody can tell them from new ones. The others were removed. */
  doubtful: number[];
}

/** `rest` gives what is left of an item without its lost values. `keys` are the list's declared keys. */
export function matchItems(
  saved: unknown[],
  live: unknown[],
  keys: string[] | undefined,
  rest: (item: unknown) => unknown,
): ItemMatch {
  const [savedRest, liveRest] = [saved.map(rest), live.map(rest)];
  for (const names of [keys ?? [], ['name']]) {
    const [savedKeys, liveKeys] = [identities(savedRest, names), identities(liveRest, names)];
    if (savedKeys && liveKeys)
      return { savedIndex: [...liveKeys.keys()].map((key) => savedKeys.get(key)), doubtful: [] };
  }

  const savedIndex: ItemMatch['savedIndex'] = live.map(() => undefined);
  const free = new Set(saved.keys());
  const doubtful: number[] = [];
  const whole = saved.map(canonicalJson);
  // Items that still have their values go first, since they show which of several twins they are.
  for (const [left, right] of [
    [whole, live.map(canonicalJson)],
    [savedRest.map(canonicalJson), liveRest.map(canonicalJson)],
  ] as const) {
    const open = groupBy(
      [...live.keys()].filter((index) => savedIndex[index] === undefined),
      (index) => right[index] ?? '',
    );
    for (const [text, twins] of groupBy([...free], (index) => left[index] ?? '')) {
      const candidates = open.get(text) ?? [];
      if (candidates.length === 0) continue;
      const areAlike = new Set(twins.map((index) => whole[index])).size === 1;
      const isSure =
        left === whole ||
        candidates.length === twins.length ||
        (areAlike && candidates.length < twins.length);
      for (const [position, twin] of twins.entries()) {
        const candidate = candidates[position];
        if (isSure && candidate === undefined) continue;
        if (isSure && candidate !== undefined) savedIndex[candidate] = twin;
        else doubtful.push(twin);
        free.delete(twin);
      }
    }
  }
  return { savedIndex, doubtful: savedIndex.includes(undefined) ? [...doubtful, ...free] : doubtful };
}

/** Each item's index by its key, or nothing unless every item has a key of its own. */
function identities(items: unknown[], names: string[]): Map<string, number> | undefined {
  const keys = items.map((item) => names.map((name) => (isObject(item) ? own(item, name) : undefined)));
  if (names.length === 0 || keys.some((key) => key.includes(undefined))) return undefined;
  const byKey = new Map(keys.map((key, index) => [canonicalJson(key), index]));
  return byKey.size === items.length ? byKey : undefined;
}
