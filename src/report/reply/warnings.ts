// The warnings of a reply: few enough to be read, with the real harms first.
import { owningRelease } from '../../crd/ownership.ts';
import { isDenied, isPreviewOfUpdate, type Judgement, type Verdict } from '../../review/verdict.ts';
import { groupBy } from '../../util/group-by.ts';
import { count } from '../../util/text.ts';
import { adviceFor, crdName, describeJudgement, withWaiver } from '../describe.ts';
import { describeHarmless, withoutRepeats } from './harmless.ts';

const MAX_LINES_PER_CRD = 5;
/** Past 4,096 characters in all the API server cuts and drops warnings, and other webhooks need room too. */
const BUDGET = 3600;
const MAX_ADVICE = 3;
const MAX_NOTES_PER_CRD = 2;
const LEAD = 'crd-guard: ';

/** About the release or the CRD as a whole, so they matter whatever the objects hold. */
const RULES_WITH_OWN_LINE = [
  'helm-downgrade',
  'owner-changed',
  'crd-stale',
  'crd-deleted',
  'manifest-pruned',
  'internal-error',
];

/** When not all lines fit, those of a lower rank stay. */
const RANK = { note: 0, harm: 1, advice: 2, notice: 3, harmless: 4 };

interface Line {
  text: string;
  rank: number;
  rules: string[];
}

export function warnings(verdicts: Verdict[]): string[] {
  const advised = new Set<string>();
  const lines = verdicts.flatMap((verdict) => linesFor(verdict, advised));
  let room = BUDGET;
  const kept = new Set(
    lines.toSorted((a, b) => a.rank - b.rank).filter(({ text }) => (room -= text.length) >= 0),
  );
  const left = lines.filter((line) => !kept.has(line));
  const shown = lines.filter((line) => kept.has(line)).map(({ text }) => text);
  if (left.length === 0) return shown;
  const rules = [...new Set(left.flatMap((line) => line.rules))].join(', ');
  return [
    ...shown,
    `${LEAD}${count(left.length, 'more line')} did not fit${rules && ` (${rules})`}; the guard's log has every finding`,
  ];
}

/** `advised` holds the advice that other CRDs of the reply have given. */
function linesFor(verdict: Verdict, advised: Set<string>): Line[] {
  const line = (text: string, rank: number, about: Judgement[]): Line => ({
    text: `${LEAD}${crdName(verdict)}: ${text}`,
    rank,
    rules: about.map(({ finding }) => finding.rule.id),
  });
  const worthSaying = verdict.judgements.filter(
    ({ action, finding, waiver, isPreview, isShown }) =>
      action === 'warn' &&
      (!isPreview || isShown) &&
      !(verdict.hasNoObjects && finding.rule.kind === 'validation' && !waiver),
  );
  const leading = withoutRepeats(worthSaying.filter(hasOwnLine));
  const harmless = worthSaying.filter((judgement) => !hasOwnLine(judgement));
  const summary = describeHarmless(harmless);
  const notes =
    isDenied(verdict) || isPreviewOfUpdate(verdict) || verdict.areNotesRepeated
      ? []
      : (verdict.notes ?? []).slice(0, MAX_NOTES_PER_CRD);
  const last = [
    ...(summary ? [line(summary, RANK.harmless, harmless)] : []),
    ...notes.map((note) => line(note, RANK.note, [])),
  ];

  // Helm prints the release gate's notice first, such as that of a rollback.
  const taken = verdict.after && owningRelease(verdict.after) ? 1 : 0;
  const room = MAX_LINES_PER_CRD - taken - last.length;
  const shown = leading.length <= room ? leading : firstOfEachRule(leading).slice(0, room - 1);
  const rankOf = (judgements: Judgement[]): number =>
    judgements.some(({ evidence }) => evidence?.affected) ? RANK.harm : RANK.notice;
  const first = leading
    .filter((one) => shown.includes(one))
    .map((one) => line(withWaiver(one, describeJudgement(one)), rankOf([one]), [one]));
  const others = leading.filter((one) => !shown.includes(one));
  if (others.length > 0) first.push(line(describeOthers(others), rankOf(others), others));

  // Advice that is written for one finding holds the command that fixes it.
  const advice: Line[] = [];
  for (const judgement of shown.filter(({ finding, waiver }) => finding.advice && !waiver)) {
    const text = `${LEAD}${judgement.finding.rule.id}: ${adviceFor(judgement)}`;
    if (first.length + advice.length >= room || advised.size >= MAX_ADVICE || advised.has(text)) continue;
    advised.add(text);
    advice.push({ text, rank: RANK.advice, rules: [] });
  }
  return [...first, ...advice, ...last];
}

function hasOwnLine({ finding, evidence }: Judgement): boolean {
  if (evidence?.affected || RULES_WITH_OWN_LINE.includes(finding.rule.id)) return true;
  return finding.advice !== undefined && !evidence;
}

/** Each rule's first finding, then the rest, so that hundreds of one rule do not crowd out another. */
function firstOfEachRule(judgements: Judgement[]): Judgement[] {
  const groups = [...groupBy(judgements, ({ finding }) => finding.rule.id).values()];
  return [...groups.flatMap((group) => group.slice(0, 1)), ...groups.flatMap((group) => group.slice(1))];
}

function describeOthers(judgements: Judgement[]): string {
  const kinds = groupBy(judgements, ({ waiver, evidence }) => `${waiver?.by} ${Boolean(evidence?.affected)}`);
  const parts = [...kinds.values()].map((kind) => {
    const first = kind[0] as Judgement;
    if (kind.length === 1) return withWaiver(first, describeJudgement(first));
    const rules = [...new Set(kind.map(({ finding }) => finding.rule.id))].join(', ');
    const harm = first.evidence?.affected ? ' with affected objects' : '';
    return withWaiver(first, `${rules}: ${count(kind.length, 'more finding')}${harm}`);
  });
  return parts.join('; ');
}
