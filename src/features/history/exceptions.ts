import type { Exception } from '../../policy/policy.ts';
import { asPrinted, canBeExcepted, exceptionAsYaml, type PrintedException } from '../../report/exceptions.ts';
import { lineage } from '../../report/paths.ts';
import type { Format } from '../../report/render.ts';
import { groupBy } from '../../util/group-by.ts';
import { plain } from '../../util/text.ts';
import { combine } from './record.ts';
import type { HistoryEntry } from './types.ts';

/** Those that were denied or would have been, split by whether an exception may be generated for them. */
export function splitByExceptable(entries: HistoryEntry[]): {
  exceptable: HistoryEntry[];
  others: HistoryEntry[];
} {
  const blocked = entries.filter(({ denied, wouldDeny }) => denied + wouldDeny > 0);
  return {
    exceptable: blocked.filter(({ rule }) => canBeExcepted(rule)),
    others: blocked.filter(({ rule }) => !canBeExcepted(rule)),
  };
}

/** The fewest exceptions that cover every entry, and no CRD, rule or path besides. */
export function exceptionsFor(entries: HistoryEntry[]): PrintedException[] {
  const keyOf = ({ crd, rule }: HistoryEntry, path = ''): string => `${crd} ${rule} ${path}`;
  const named = new Set(entries.map((entry) => keyOf(entry, entry.path)));
  const widest = (entry: HistoryEntry): string =>
    ['', ...(entry.path ? ['.'] : []), ...lineage(entry.path)].find((path) =>
      named.has(keyOf(entry, path)),
    ) ??
    entry.path ??
    '';
  return [...groupBy(entries, (entry) => keyOf(entry, widest(entry)))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, covered]) => {
      const latest = combine(covered);
      const { crd, rule, lastSeen, users } = latest;
      const isWider = covered.some(({ folded }) => folded);
      const reason = `Last seen on ${lastSeen.slice(0, 10)}, from ${users[0]}${isWider ? '; stands for several findings' : ''}`;
      return { crd, rule, path: widest(latest) || undefined, reason };
    });
}

/** A whole policy file, or chart values that hold it. Helm replaces a list whole, so those repeat the `standing` ones. */
export function renderExceptions(
  entries: HistoryEntry[],
  format: Format,
  asValues = false,
  standing: readonly Exception[] = [],
): string {
  const kept = standing.map(asPrinted);
  const scopeOf = ({ crd, rule, path, user, group, action, expires }: PrintedException): string =>
    JSON.stringify([crd, rule, path, user, group, action, expires]);
  const known = new Set(kept.map(scopeOf));
  const added = exceptionsFor(splitByExceptable(entries).exceptable).filter(
    (one) => !known.has(scopeOf(one)),
  );
  const exceptions = [...kept, ...added];
  if (format === 'json') {
    const policy = { version: 1, exceptions };
    return `${JSON.stringify(asValues ? { policy } : policy, undefined, 2)
      .split('\n')
      .map(plain)
      .join('\n')}\n`;
  }
  const lines = [
    'version: 1',
    exceptions.length > 0 ? 'exceptions:' : 'exceptions: []',
    ...exceptions.flatMap(exceptionAsYaml),
  ];
  const text = (asValues ? ['policy:', ...lines.map((line) => `  ${line}`)] : lines).join('\n');
  return format === 'markdown' ? `\`\`\`yaml\n${text}\n\`\`\`\n` : `${text}\n`;
}
