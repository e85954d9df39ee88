// The message of a denied request.
import type { User } from '../../crd/types.ts';
import { denials, isDenied, isUnfinished, type Judgement, type Verdict } from '../../review/verdict.ts';
import { isDeletion } from '../../rules/crd-deleted.ts';
import { count } from '../../util/text.ts';
import { adviceFor, allowCommand, crdName } from '../describe.ts';
import { condense } from './condense.ts';
import { deletionAdvice } from './deletion-advice.ts';
import { exceptionAdvice } from './exception-advice.ts';
import { describeUnfinished } from './harmless.ts';
import { headline } from './headline.ts';

export interface DenialContext {
  user?: User;
  /** The name under which the sender writes, such as `kustomize-controller`. */
  fieldManager?: string;
  /** The last lines. */
  waysOut?: string[];
}

const FINDINGS_BUDGET = 2400;
const MAX_DETAILED_CRDS = 6;
const MAX_COMMANDS = 30;
const MAX_ADVICE = 4;
const MAX_NOTES = 6;

export function denialMessage(verdicts: Verdict[], context: DenialContext = {}): string {
  const denied = verdicts.filter(isDenied);
  const detailed = denied.slice(0, MAX_DETAILED_CRDS);
  const lines = detailed.flatMap((verdict) => {
    const judgements = denials(verdict);
    const unfinished = judgements.filter(isUnfinished);
    const settled = judgements.filter((judgement) => !isUnfinished(judgement));
    const entries = settled.map((judgement) => ({ prefix: '  ', judgement }));
    return [
      `${crdName(verdict)}: ${settled.length > 0 ? headline(settled) : 'its objects are still being checked'}`,
      ...condense(entries, FINDINGS_BUDGET / detailed.length),
      ...(unfinished.length > 0 ? [`  ${describeUnfinished(unfinished)}`] : []),
    ];
  });
  if (denied.length > detailed.length) {
    lines.push(
      `and ${count(denied.length - detailed.length, 'more CRD')}; \`crd-guard check\` lists every finding`,
    );
  }

  const all = denied.flatMap(denials);
  const waits = all.flatMap(({ evidence }) =>
    evidence?.affected ? [] : (evidence?.blind?.retryInSeconds ?? []),
  );
  const isUndecided = all.some(isUnfinished);
  if (waits.length > 0) {
    lines.push(
      `The check goes on in the background. Retry in about ${waits.reduce((a, b) => Math.max(a, b))} s ${isUndecided ? 'for its verdict' : 'to see which objects are affected'}.`,
    );
  }
  lines.push(...adviceOn(denied, context.user));
  if (
    all.some(
      ({ evidence }) =>
        evidence?.blind &&
        evidence.blind.kind !== 'no-cluster' &&
        evidence.blind.retryInSeconds === undefined,
    )
  ) {
    lines.push(
      'Objects that could not be looked at count as affected. `crd-guard check` looks with your rights and no deadline.',
    );
  }
  const commands = denied.flatMap((verdict) => allowCommand(verdict) ?? []).slice(0, MAX_COMMANDS);
  const strands = all.some(({ finding }) => finding.rule.id === 'objects-stranded');
  if (commands.length > 0)
    lines.push(
      strands
        ? 'Only if the objects can never be deleted, as they then stay in etcd:'
        : 'To go ahead anyway, once:',
      ...commands.map((command) => `  ${command}`),
    );
  if (!isUndecided) lines.push(...exceptionAdvice(denied, context.user, context.fieldManager));
  lines.push(...denied.flatMap(({ notes = [] }) => notes).slice(0, MAX_NOTES));
  return [...lines, ...(context.waysOut ?? [])].join('\n');
}

/** The advice of each rule's worst finding, and of its worst that harms no object, which has an easier way out. */
function adviceOn(denied: Verdict[], user: User | undefined): string[] {
  const kindOf = ({ finding, evidence }: Judgement): string =>
    `${finding.rule.id} ${Boolean(evidence?.affected)}`;
  const byKind = new Map<string, string[]>();
  for (const verdict of denied) {
    for (const judgement of denials(verdict)) {
      if (isUnfinished(judgement) || byKind.has(kindOf(judgement))) continue;
      const isPlainDeletion = isDeletion(judgement.finding) && !judgement.finding.advice;
      byKind.set(
        kindOf(judgement),
        isPlainDeletion ? deletionAdvice(verdict.crd, judgement, user) : [adviceFor(judgement)],
      );
    }
  }
  return [...new Set([...byKind.values()].slice(0, MAX_ADVICE).flat())];
}
