import { RULES } from '../../rules/index.ts';
import type { Format } from '../../report/render.ts';
import { plain } from '../../util/text.ts';
import { groupBy } from './bound.ts';
import { lineage } from './paths.ts';
import { combine } from './record.ts';
import type { HistoryEntry } from './types.ts';

interface PrintedException {
  crd: string;
  rule: string;
  path?: string;
  reason: string;
}

/** A policy that names any other rule, such as `internal-error`, is refused whole. */
export function canBeExcepted({ rule }: HistoryEntry): boolean {
  return RULES.some(({ id }) => id === rule);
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

/** A whole policy file. */
export function renderExceptions(entries: HistoryEntry[], format: Format): string {
  const exceptions = exceptionsFor(entries.filter(canBeExcepted));
  const lines =
    format === 'json'
      ? JSON.stringify({ version: 1, exceptions }, undefined, 2).split('\n')
      : [
          'version: 1',
          exceptions.length > 0 ? 'exceptions:' : 'exceptions: []',
          ...exceptions.flatMap(toYaml),
        ];
  // All text is inside JSON strings, where YAML reads the escapes that `plain` writes.
  const text = lines.map(plain).join('\n');
  return format === 'markdown' ? `\`\`\`yaml\n${text}\n\`\`\`\n` : `${text}\n`;
}

function toYaml(exception: PrintedException): string[] {
  return Object.entries(exception)
    .filter(([, value]) => value !== undefined)
    .map(([key, value], index) => `  ${index === 0 ? '-' : ' '} ${key}: ${JSON.stringify(value)}`);
}
