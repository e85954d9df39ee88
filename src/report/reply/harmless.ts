// All of a CRD's findings that are not known to harm an object, in one line.
import { isUnfinished, type Judgement } from '../../review/verdict.ts';
import { groupBy } from '../../util/group-by.ts';
import { canonicalJson } from '../../util/json.ts';
import { clip, count } from '../../util/text.ts';
import { describeJudgement, describeProgress, withWaiver } from '../describe.ts';

const NAMED_PATHS = 2;
const MAX_LENGTH = 1000;

/** The versions of a CRD mostly change alike, and the first says it for all. */
export function withoutRepeats(judgements: Judgement[]): Judgement[] {
  const groups = groupBy(judgements, ({ finding: { rule, path, version, message }, waiver }) =>
    [rule.id, path ?? version, waiver?.by, canonicalJson(message)].join('\0'),
  );
  return [...groups.values()].map(([first]) => first as Judgement);
}

/** `undefined` when there is nothing worth a line. */
export function describeHarmless(all: Judgement[]): string | undefined {
  if (all.every(({ finding, waiver }) => finding.isMinor && !waiver)) return undefined;
  const judgements = withoutRepeats(all);
  const [only] = judgements;
  if (only && judgements.length === 1 && !isUnfinished(only))
    return withWaiver(only, describeJudgement(only));

  const groups = groupBy(judgements, (judgement) => `${judgement.waiver?.by} ${outcomeKind(judgement)}`);
  const parts = [...groups.values()].map((group) => withWaiver(group[0] as Judgement, describeGroup(group)));
  return clip(parts.join('; '), MAX_LENGTH);
}

/** `required-added (.spec.a): checked 27000 of 60000 objects so far` */
export function describeUnfinished(judgements: Judgement[]): string {
  const rules = [...groupBy(judgements, ({ finding }) => finding.rule.id).values()].map(namePlaces);
  return `${rules.join(', ')}: ${describeProgress(judgements[0]?.evidence ?? { checked: 0 })}`;
}

/** Whether it is a plain warning that every object was checked against, and none is harmed by. */
export function isClearedByObjects(judgement: Judgement): boolean {
  const { action, waiver, evidence } = judgement;
  return action === 'warn' && !waiver && evidence?.affected === 0 && outcomeKind(judgement) === 'checked';
}

function outcomeKind(
  judgement: Judgement,
): 'unfinished' | 'not-evaluated' | 'notice' | 'unchecked' | 'checked' {
  const { finding, evidence } = judgement;
  if (isUnfinished(judgement)) return 'unfinished';
  if (finding.notEvaluated ?? evidence?.notEvaluated) return 'not-evaluated';
  if (!evidence) return 'notice';
  return evidence.blind ? 'unchecked' : evidence.undecided > 0 ? 'not-evaluated' : 'checked';
}

function describeGroup(group: Judgement[]): string {
  const first = group[0] as Judgement;
  const byRule = [...groupBy(group, ({ finding }) => finding.rule.id).values()];
  switch (outcomeKind(first)) {
    case 'unfinished':
      return `${describeUnfinished(group)}${first.waiver ? '; the history will have the finished verdict' : ''}`;
    case 'notice':
      return byRule.map(describeNotices).join('; ');
    case 'not-evaluated':
      return `${byRule.map(namePlaces).join(', ')}: not evaluated`;
    case 'unchecked':
      return `${byRule.map(namePlaces).join(', ')}: could not look at all objects (${first.evidence?.blind?.reason})`;
    case 'checked': {
      const checked = group.reduce((most, { evidence }) => Math.max(most, evidence?.checked ?? 0), 0);
      return `${byRule.map(namePlaces).join(', ')}: affects 0 of ${count(checked, 'object')} checked`;
    }
  }
}

/** With no objects to count, what a notice says is all that it has. */
function describeNotices(ofOneRule: Judgement[]): string {
  const first = ofOneRule[0] as Judgement;
  if (ofOneRule.every(({ finding }) => finding.isMinor)) return namePlaces(ofOneRule);
  return (
    describeJudgement(ofOneRule.find(({ finding }) => !finding.isMinor) ?? first) +
    (ofOneRule.length > 1 ? ` (and ${ofOneRule.length - 1} more)` : '')
  );
}

/** `required-added (.spec.a, .spec.b and 3 more)` */
function namePlaces(ofOneRule: Judgement[]): string {
  return ruleWithPlaces(
    ofOneRule[0]?.finding.rule.id ?? '',
    ofOneRule.map(({ finding }) => finding),
  );
}

export function ruleWithPlaces(
  rule: string,
  findings: { path?: string | null; version?: string | null }[],
): string {
  const places = [...new Set(findings.flatMap(({ path, version }) => path ?? version ?? []))];
  const named = places.slice(0, NAMED_PATHS).map((place) => clip(place, 60));
  const more = places.length > named.length ? ` and ${places.length - named.length} more` : '';
  return `${rule}${named.length > 0 ? ` (${named.join(', ')}${more})` : ''}`;
}
