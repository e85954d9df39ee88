// The words of an admission reply.
import { denials, isDenied, type Judgement, type Verdict } from '../review/verdict.ts';
import { condense, type Entry } from './condense.ts';
import { adviceFor, allowCommand } from './describe.ts';
import { clip, count } from '../util/text.ts';

/** Past 4,096 characters in all the API server cuts and drops warnings, and other webhooks need room too. */
const WARNINGS_BUDGET = 3600;
const FINDINGS_BUDGET = 2400;
const ANNOTATION_BUDGET = 1000;
const MAX_DETAILED_CRDS = 6;
const MAX_COMMANDS = 30;
const MAX_ADVICE = 3;
const MAX_NOTES = 6;

const nameOf = ({ crd }: Verdict): string => clip(crd.metadata.name, 253);

export function denialMessage(verdicts: Verdict[], waysOut: string[] = []): string {
  const denied = verdicts.filter(isDenied);
  const detailed = denied.slice(0, MAX_DETAILED_CRDS);
  const lines = detailed.flatMap((verdict) => {
    const judgements = denials(verdict);
    const entries = judgements.map((judgement) => ({ prefix: '  ', judgement }));
    return [
      `${nameOf(verdict)}: ${headline(judgements)}`,
      ...condense(entries, FINDINGS_BUDGET / detailed.length),
    ];
  });
  if (denied.length > detailed.length) {
    lines.push(
      `and ${count(denied.length - detailed.length, 'more CRD')}; \`crd-guard check\` lists every finding`,
    );
  }

  const all = denied.flatMap(denials);
  const firstOfEachRule = new Map(all.toReversed().map((judgement) => [judgement.finding.rule, judgement]));
  const advice = new Set(all.filter((one) => firstOfEachRule.get(one.finding.rule) === one).map(adviceFor));
  lines.push(...[...advice].slice(0, MAX_ADVICE));
  if (all.some(({ evidence }) => evidence?.blind && evidence.blind.kind !== 'no-cluster')) {
    lines.push(
      'Objects that could not be looked at count as affected. `crd-guard check` looks with your rights and no deadline.',
    );
  }
  const commands = denied.flatMap((verdict) => allowCommand(verdict) ?? []).slice(0, MAX_COMMANDS);
  if (commands.length > 0)
    lines.push('To go ahead anyway, once:', ...commands.map((command) => `  ${command}`));
  lines.push(...denied.flatMap(({ notes = [] }) => notes).slice(0, MAX_NOTES));
  return [...lines, ...waysOut].join('\n');
}

function headline(judgements: Judgement[]): string {
  if (judgements[0]?.finding.rule.id === 'crd-deleted') return 'deleting this CRD would lose data';
  const kinds = new Set(judgements.map(({ finding }) => finding.rule.kind));
  const would = judgements.some(({ evidence }) => evidence?.affected) ? 'would' : 'could';
  if (kinds.has('data')) return `this update ${would} lose data`;
  return kinds.has('validation')
    ? `this update ${would} make objects invalid`
    : 'the policy forbids this update';
}

function entriesOf(verdicts: Verdict[], lead: string, pick: (judgement: Judgement) => boolean): Entry[] {
  return verdicts.flatMap((verdict) => {
    const prefix = `${lead}${nameOf(verdict)}: `;
    return verdict.judgements.filter(pick).map((judgement) => ({ prefix, judgement }));
  });
}

export function warnings(verdicts: Verdict[]): string[] {
  const entries = entriesOf(verdicts, 'crd-guard: ', ({ action }) => action === 'warn');
  // Advice that is written for one finding holds the command that fixes it.
  const tailored = entries
    .filter(({ judgement }) => judgement.finding.advice && !judgement.waiver)
    .slice(0, MAX_ADVICE);
  const advice = [
    ...new Set(
      tailored.map(({ judgement }) => `crd-guard: ${judgement.finding.rule.id}: ${adviceFor(judgement)}`),
    ),
  ];
  const notes = verdicts.flatMap((verdict) =>
    isDenied(verdict) ? [] : (verdict.notes ?? []).map((note) => `crd-guard: ${nameOf(verdict)}: ${note}`),
  );
  const last = [...advice, ...notes.slice(0, MAX_NOTES)];
  return [...condense(entries, WARNINGS_BUDGET - last.join('').length), ...last];
}

/** The picked findings in one bounded line, for an audit annotation or an Event. */
export function digest(verdicts: Verdict[], pick: (judgement: Judgement) => boolean): string {
  return condense(entriesOf(verdicts, '', pick), ANNOTATION_BUDGET).join(' | ');
}

/** With `force`, Flux deletes a CRD whose denial has either phrase, and CRDs' own rules often use them. */
export function withoutFluxTriggers(message: string): string {
  return message.replace(/(?:is\s)?immutable(?:\sfield)?/gi, (phrase) => phrase.replace(/\s/g, '-'));
}
