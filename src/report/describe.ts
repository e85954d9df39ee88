import type { Evidence } from '../review/inspector.ts';
import { ALLOW_ANNOTATION } from '../review/token.ts';
import type { Judgement, Verdict, Waiver } from '../review/verdict.ts';
import type { Finding, Probe } from '../rules/types.ts';
import { shellWord } from '../util/shell.ts';
import { clip, count, plain } from '../util/text.ts';
import { HARM_WORDING, word } from './wording/index.ts';
import { ruleAdvice } from './wording/rule-advice.ts';

const MAX_SUMMARY = 240;
const MAX_PATH = 240;
const MAX_NAMES = 320;
const MAX_OTHER_NAMES = 6;

/** `field-removed v1 .spec.size` */
function describePlace({ rule, version, path }: Finding): string {
  return rule.id + (version ? ` ${clip(version, 63)}` : '') + (path ? ` ${clip(path, MAX_PATH)}` : '');
}

/** `would be pruned; set in 2 of 140 objects (shop/cart, shop/search)` */
export function describeOutcome({ finding, evidence }: Judgement): string {
  const summary = clip(word(finding.message), MAX_SUMMARY);
  const notEvaluated = finding.notEvaluated ?? evidence?.notEvaluated;
  if (notEvaluated) return `${summary}; not evaluated: ${clip(notEvaluated, 120)}`;
  return evidence && finding.probe ? `${summary}; ${describeEvidence(evidence, finding.probe)}` : summary;
}

export function describeJudgement(judgement: Judgement): string {
  return `${describePlace(judgement.finding)}: ${describeOutcome(judgement)}`;
}

function describeEvidence(evidence: Evidence, { harm, stopsEarly }: Probe): string {
  const { checked, affected, total, undecided, blind } = evidence;
  if (blind?.retryInSeconds !== undefined && affected === 0) return describeProgress(evidence);
  if (blind && checked === 0) return `could not look at the objects (${blind.reason})`;
  if (checked === 0) return '0 objects checked, as the CRD has none';
  const verb = HARM_WORDING[harm];
  const parts: string[] = [];
  if (stopsEarly && affected > 0 && !blind) {
    // Those that were not read are counted as they are.
    const amount = affected + (total ?? checked) - checked;
    parts.push(
      `${verb} ${total === undefined ? 'at least ' : ''}${count(amount, 'object')}${names(evidence, amount)}`,
    );
  } else {
    parts.push(
      `${verb} ${affected} of ${count(checked, 'object')}${affected > 0 ? names(evidence, affected) : ' checked'}`,
    );
  }
  if (evidence.names?.length)
    parts.push(clip(evidence.names.slice(0, MAX_OTHER_NAMES).join(', '), MAX_NAMES));
  if (undecided > 0) parts.push(`not evaluated on ${undecided}`);
  if (blind)
    parts.push(`could not look at the rest${total === undefined ? '' : ` of ${total}`} (${blind.reason})`);
  return parts.join('; ');
}

/** `checked 27000 of 60000 objects so far` */
export function describeProgress({ checked, total }: Pick<Evidence, 'checked' | 'total'>): string {
  return `checked ${total === undefined ? count(checked, 'object') : `${checked} of ${count(total, 'object')}`} so far`;
}

function names({ objects }: Evidence, amount: number): string {
  if (objects.length === 0) return '';
  let length = 0;
  const shown = objects.filter((name, index) => (length += name.length) <= MAX_NAMES || index === 0);
  const more = amount > shown.length ? ` and ${amount - shown.length} more` : '';
  return ` (${shown.map((name) => clip(name, MAX_NAMES)).join(', ')}${more})`;
}

export function describeWaiver({ by, reason }: Waiver): string {
  const why = reason ? `: ${clip(reason, 100)}` : '';
  if (by === 'adoption')
    return `allowed, as Helm may delete all that it adopts when refused, and the release gate skips namespace ${clip(reason ?? '', 63)}`;
  if (by === 'audit') return 'would be denied (audit mode)';
  if (by === 'pause') return `would be denied (paused${why})`;
  return by === 'token' ? 'allowed by token' : `allowed by policy (exception${why})`;
}

export function withWaiver({ waiver }: Judgement, text: string): string {
  return waiver ? `${describeWaiver(waiver)}: ${text}` : text;
}

export function crdName({ crd }: Verdict): string {
  return clip(crd.metadata.name, 253);
}

export function adviceFor({ finding, action, evidence }: Judgement): string {
  if (
    action === 'deny' &&
    finding.rule.id === 'field-removed' &&
    evidence?.affected === 0 &&
    !evidence.blind
  ) {
    return "To deny only removals that lose a value, put this in the guard's chart values: policy: { rules: { field-removed: deny-if-used } }";
  }
  return clip(finding.advice ? word(finding.advice) : ruleAdvice(finding.rule.id), 600);
}

export function allowCommand({ crd, token }: Verdict): string | undefined {
  const name = shellWord(plain(crd.metadata.name));
  return token && `kubectl annotate crd ${name} ${ALLOW_ANNOTATION}=${token} --overwrite`;
}
