import type { Judgement } from '../../review/verdict.ts';
import { describeJudgement, withWaiver } from '../describe.ts';
import { clip, count } from '../../util/text.ts';

/** A judgement with what its line starts with, such as the CRD's name. */
export interface Entry {
  prefix: string;
  judgement: Judgement;
}

/** How many findings of a kind get a line each, tried in turn until the whole fits. */
const LINES_PER_KIND = [12, 6, 3, 1];

/**
 * Lines for any number of findings within `budget` characters, in the given order of harm. Each kind of
 * finding gets a few lines and then a count, so that hundreds of one rule do not crowd out another.
 */
export function condense(entries: Entry[], budget: number): string[] {
  const kinds = new Map<string, Entry[]>();
  for (const entry of entries) {
    const { finding, waiver, evidence } = entry.judgement;
    const key = finding.rule.id + (waiver?.by ?? '') + (evidence?.affected ? '!' : '');
    const kind = kinds.get(key);
    if (kind) kind.push(entry);
    else kinds.set(key, [entry]);
  }

  const described = new Map<Entry, string>();
  const lineOf = (entry: Entry): string => {
    const line = described.get(entry) ?? lead(entry) + describeJudgement(entry.judgement);
    described.set(entry, line);
    return line;
  };
  let lines: string[] = [];
  for (const limit of LINES_PER_KIND) {
    lines = [...kinds.values()].flatMap((kind) =>
      kind.length <= limit + 1
        ? kind.map(lineOf)
        : [...kind.slice(0, limit).map(lineOf), remainder(kind.slice(limit))],
    );
    if (size(lines) <= budget) return lines;
  }
  return squeeze([...kinds.values()], lineOf, budget);
}

function lead({ prefix, judgement }: Entry): string {
  return prefix + withWaiver(judgement, '');
}

function remainder(rest: Entry[]): string {
  const [first] = rest as [Entry];
  const { finding, evidence } = first.judgement;
  const paths = [...new Set(rest.slice(0, 3).flatMap(({ judgement }) => judgement.finding.path ?? []))];
  const examples = paths.length > 0 ? `, such as ${paths.map((path) => clip(path, 60)).join(', ')}` : '';
  const harm = evidence?.affected ? ' with affected objects' : '';
  const elsewhere = rest.some(({ prefix }) => prefix !== first.prefix) ? ' here and in other CRDs' : '';
  return `${lead(first)}${finding.rule.id}: ${count(rest.length, 'more finding')}${harm}${elsewhere}${examples}`;
}

/** One line a kind while they fit, and a last line that names the rules left out. */
function squeeze(kinds: Entry[][], lineOf: (entry: Entry) => string, budget: number): string[] {
  const lines = kinds.map(
    (kind) => lineOf(kind[0] as Entry) + (kind.length > 1 ? ` (+${kind.length - 1} more)` : ''),
  );
  for (let shown = lines.length; ; shown--) {
    const left = kinds.slice(shown).flat();
    const rules = [...new Set(left.map(({ judgement }) => judgement.finding.rule.id))].join(', ');
    const last = left[0] ? [`${left[0].prefix}${count(left.length, 'more finding')}: ${rules}`] : [];
    const result = [...lines.slice(0, shown), ...last];
    if (shown <= 1 || size(result) <= budget) return result;
  }
}

function size(lines: string[]): number {
  return lines.reduce((sum, line) => sum + line.length, 0);
}
