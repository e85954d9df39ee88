import { type Pause, pauseKey } from '../../policy/pause.ts';
import { lineage, MAX_PATH } from '../../report/paths.ts';
import { type Judgement, wouldDeny } from '../../review/verdict.ts';
import type { Message } from '../../rules/messages/index.ts';
import type { Repeated } from '../../util/batch.ts';
import { groupBy } from '../../util/group-by.ts';
import { isObject } from '../../util/json.ts';
import { Pacer } from '../../util/pacer.ts';
import { clip } from '../../util/text.ts';
import type { History, HistoryEntry, Passage, PauseEntry } from './types.ts';

type UndatedEntry = Omit<HistoryEntry, 'firstSeen' | 'lastSeen'>;

/** The findings of one review of one CRD, or the start or early end of a pause. */
export type Happening = { findings: UndatedEntry[] } | { pause: Pause; hasEnded: boolean };

const MAX_PARAMETER = 120;
const MAX_PASSAGES = 3;
const MAX_USERS = 3;
const MAX_PAUSES = 50;

/** How a finding came to be recorded. */
export interface Occasion {
  /** Whether the change went ahead. */
  hasPassed?: boolean;
  /** Whether the guard found it by itself, with no request. */
  isReport?: boolean;
  /** Whether what it reported earlier is over. */
  hasEnded?: boolean;
  snapshot?: string;
}

export function entryFor(
  crd: string,
  user: string,
  judgement: Judgement,
  { hasPassed, isReport, hasEnded, snapshot }: Occasion = {},
): UndatedEntry {
  const { finding, action, evidence, waiver } = judgement;
  const passage: Passage = {
    by: waiver?.by ?? 'policy',
    user: clip(user, 200),
    time: new Date().toISOString(),
    snapshot,
  };
  const { rule, version, path, message } = finding;
  const isTooLong = path !== undefined && path.length > MAX_PATH;
  return {
    crd: clip(crd, 253),
    rule: rule.id,
    version: version && clip(version, 63),
    path: isTooLong ? lineage(path).at(-1) : path,
    folded: isTooLong ? 1 : undefined,
    message: shortened(message) as Message,
    users: [clip(user, 200)],
    denied: Number(action === 'deny'),
    wouldDeny: Number(wouldDeny(judgement)),
    allowed: hasPassed && !wouldDeny(judgement) ? 1 : undefined,
    reported: isReport && !hasEnded ? 1 : undefined,
    isMended: hasEnded || undefined,
    passages: hasPassed ? [passage] : undefined,
    snapshot,
    objects: evidence && objectsAffected(evidence, finding.probe?.stopsEarly),
  };
}

/** A parameter may be as long as a CRD, and the history has room for a few hundred bytes of each finding. */
function shortened(value: unknown): unknown {
  if (typeof value === 'string') return clip(value, MAX_PARAMETER);
  if (Array.isArray(value)) {
    let length = 0;
    const kept = value.filter(
      (item, index) => (length += String(item).length + 2) <= MAX_PARAMETER || index === 0,
    );
    return [...kept.map(shortened), ...(kept.length < value.length ? ['...'] : [])];
  }
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, shortened(member)]));
}

function objectsAffected(
  { affected, checked, total = checked, blind }: NonNullable<Judgement['evidence']>,
  stopsEarly: boolean | undefined,
): number | undefined {
  if (blind) return affected || undefined;
  // As in the denial, those that did not have to be read count too.
  return stopsEarly && affected > 0 ? affected + total - checked : affected;
}

/** One review can bring thousands of findings, so this lets other reviews in between. */
export async function addToHistory(history: History, happenings: Repeated<Happening>[]): Promise<History> {
  const pacer = new Pacer(undefined);
  const entries = new Map(history.entries.map((entry) => [keyOf(entry), entry]));
  let { pauses } = history;
  for (const { value, count, first, last } of happenings) {
    const [firstSeen, lastSeen] = [new Date(first).toISOString(), new Date(last).toISOString()];
    if ('pause' in value) {
      pauses = addPause(pauses, { ...value.pause, since: firstSeen }, value.hasEnded ? lastSeen : undefined);
      continue;
    }
    // Findings of one review that share an entry count once.
    const shares = new Map<string, HistoryEntry[]>();
    for (const found of value.findings) {
      const key = foldedKeys(found).find((candidate) => entries.has(candidate)) ?? keyOf(found);
      if (!shares.has(key)) shares.set(key, []);
      shares
        .get(key)
        ?.push({ ...found, ...counts((name) => (found[name] ?? 0) * count), firstSeen, lastSeen });
      if (pacer.isDue()) await pacer.rest();
    }
    for (const [key, share] of shares) {
      const known = entries.get(key);
      const added = combine(share);
      if (known?.folded) added.folded = Math.max(known.folded, share.length);
      entries.set(key, known ? accumulate(known, added) : added);
      if (pacer.isDue()) await pacer.rest();
    }
  }
  return { ...history, entries: [...entries.values()], pauses };
}

/** The times all have one format, in which they sort as text. */
export function latestFirst(one: HistoryEntry, other: HistoryEntry): number {
  return Number(one.lastSeen < other.lastSeen) - Number(one.lastSeen > other.lastSeen);
}

/** One entry, in the place of the latest, for several that mostly come from the same reviews. */
export function combine(entries: HistoryEntry[]): HistoryEntry {
  return entries.toSorted(latestFirst).reduce((latest, other) => ({
    ...latest,
    users: [...new Set([...latest.users, ...other.users])].slice(0, MAX_USERS),
    ...counts((name) => Math.max(latest[name] ?? 0, other[name] ?? 0)),
    passages: latestPassages([...(latest.passages ?? []), ...(other.passages ?? [])]),
    snapshot: latest.snapshot ?? other.snapshot,
    firstSeen: other.firstSeen < latest.firstSeen ? other.firstSeen : latest.firstSeen,
    objects: other.objects === undefined ? latest.objects : Math.max(latest.objects ?? 0, other.objects),
  }));
}

type Counts = Pick<HistoryEntry, 'denied' | 'wouldDeny' | 'allowed' | 'reported'>;

/** The rarer counts are left out at zero, which saves room. */
function counts(of: (name: keyof Counts) => number): Counts {
  return {
    denied: of('denied'),
    wouldDeny: of('wouldDeny'),
    allowed: of('allowed') || undefined,
    reported: of('reported') || undefined,
  };
}

function latestPassages(latestFirst: Passage[]): Passage[] | undefined {
  const groups = groupBy(latestFirst, ({ by, user, snapshot }) => `${by} ${user} ${snapshot}`);
  return groups.size > 0
    ? [...groups.values()].map(([latest]) => latest as Passage).slice(0, MAX_PASSAGES)
    : undefined;
}

function accumulate(known: HistoryEntry, added: HistoryEntry): HistoryEntry {
  const latest = added.lastSeen < known.lastSeen ? known : added;
  return {
    ...combine([added, known]),
    version: known.version,
    path: known.path,
    folded: added.folded,
    objects: latest.objects,
    ...counts((name) => (known[name] ?? 0) + (added[name] ?? 0)),
  };
}

function keyOf({ crd, rule, version, path, folded }: UndatedEntry): string {
  return `${crd} ${rule} ${folded ? '*' : (version ?? '')} ${path ?? ''}`;
}

/** The keys of the folded entries that would stand for this finding, the narrowest first. */
function foldedKeys(found: UndatedEntry): string[] {
  return [undefined, ...lineage(found.path)].map((path) => keyOf({ ...found, path, folded: 1 })).reverse();
}

/** Every replica reports each pause, and again when it restarts, so the first report stands. */
function addPause(pauses: PauseEntry[], pause: PauseEntry, resumed?: string): PauseEntry[] {
  const known = pauses.find((other) => pauseKey(other) === pauseKey(pause));
  if (!known) return [...pauses, { ...pause, resumed }].slice(-MAX_PAUSES);
  return pauses.map((other) => (other === known ? { ...known, resumed: known.resumed ?? resumed } : other));
}
