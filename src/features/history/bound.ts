import { groupBy } from '../../util/group-by.ts';
import { Pacer } from '../../util/pacer.ts';
import { lineage } from '../../report/paths.ts';
import { combine, latestFirst } from './record.ts';
import type { History, HistoryEntry } from './types.ts';

/** Half of what a ConfigMap holds: about 1,500 entries. */
export const MAX_HISTORY_BYTES = 512 * 1024;

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value)) + 1;

/** Folding takes many rounds, and most entries stay as they are from one to the next. */
function perEntry<T>(compute: (entry: HistoryEntry) => T): (entry: HistoryEntry) => T {
  const results = new WeakMap<HistoryEntry, T>();
  return (entry) => {
    if (!results.has(entry)) results.set(entry, compute(entry));
    return results.get(entry) as T;
  };
}
const sizeOf = perEntry(bytesOf);
const lineageOf = perEntry(({ path }) => lineage(path));

/**
 * Makes the history fit. The CRD and rule with the most entries gives up detail first: entries are folded into
 * the path above them, which still covers them all. Only when nothing is left to fold do the oldest go.
 */
export async function bounded(history: History, maxBytes = MAX_HISTORY_BYTES): Promise<History> {
  const pacer = new Pacer(undefined);
  // The count of dropped entries may gain digits.
  const room = maxBytes - bytesOf({ ...history, entries: [] }) - 16;
  if (await fit(history.entries, room, pacer)) return history;
  const groups = [...groupBy(history.entries, ({ crd, rule }) => `${crd} ${rule}`).values()];
  let limit = groups.reduce((most, group) => Math.max(most, group.length), 0);
  while (limit > 1 && !(await fit(groups.flat(), room, pacer))) {
    limit = Math.max(1, Math.floor(limit * 0.85));
    for (const [index, group] of groups.entries())
      if (group.length > limit) groups[index] = await fold(group, limit, pacer);
  }

  const all = groups.flat().sort(latestFirst);
  let used = 0;
  const entries = all.filter((entry) => (used += sizeOf(entry)) <= room);
  return { ...history, entries, dropped: history.dropped + all.length - entries.length };
}

async function fit(entries: HistoryEntry[], room: number, pacer: Pacer): Promise<boolean> {
  let used = 0;
  for (const entry of entries) {
    if ((used += sizeOf(entry)) > room) return false;
    if (pacer.isDue()) await pacer.rest();
  }
  return true;
}

/** Folds the deepest entries first, as that widens their exceptions the least. */
async function fold(group: HistoryEntry[], limit: number, pacer: Pacer): Promise<HistoryEntry[]> {
  const lineages = new Map<HistoryEntry, string[]>();
  for (const entry of group) {
    lineages.set(entry, lineageOf(entry));
    if (pacer.isDue()) await pacer.rest();
  }
  const deepest = [...lineages.values()].reduce((most, steps) => Math.max(most, steps.length), 0);
  for (let depth = deepest; depth >= 0 && lineages.size > limit; depth--) {
    const deepEnough = [...lineages].filter(([, steps]) => steps.length >= depth);
    const families = groupBy(deepEnough, ([, steps]) => steps[depth - 1] ?? '');
    for (const [path, family] of [...families].sort(([, a], [, b]) => b.length - a.length)) {
      if (pacer.isDue()) await pacer.rest();
      if (family.length < 2 || lineages.size <= limit) break;
      const members = family.map(([entry]) => entry);
      for (const entry of members) lineages.delete(entry);
      const folded = members.reduce((sum, entry) => sum + (entry.folded ?? 1), 0);
      lineages.set(
        { ...combine(members), version: undefined, path: path || undefined, folded },
        lineage(path),
      );
    }
  }
  return [...lineages.keys()];
}
