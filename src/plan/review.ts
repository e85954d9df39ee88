import { RESOURCE_POLICY } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { isDowngrade } from '../crd/version-order.ts';
import { judge, type JudgeOptions } from '../review/judge.ts';
import { presentedTokens } from '../review/token.ts';
import { isDenied, type Verdict } from '../review/verdict.ts';
import { staleFinding } from '../rules/crd-stale.ts';
import { helmDowngrade } from '../rules/helm-downgrade.ts';
import { findInDeletion, findInUpdate } from '../rules/index.ts';
import { chartTakeover, ownerChanged } from '../rules/owner-changed.ts';
import { shellWord } from '../rules/shared/commands.ts';
import { storedVersionRemoved } from '../rules/stored-version-removed.ts';
import type { Finding } from '../rules/types.ts';
import type { Proposal, Step } from './plan.ts';

export interface ReviewedStep extends Step {
  verdict: Verdict;
}

/** Leaves room for the words around the command in a reply's line of advice. */
const MAX_NAMES_IN_ADVICE = 400;

/** Judges each step as the CRD webhook will, and adds what only the whole release shows. */
export function reviewSteps(
  proposal: Proposal,
  steps: Step[],
  options: JudgeOptions,
): Promise<ReviewedStep[]> {
  const deleted = steps.filter(({ change }) => change === 'delete').map(({ name }) => name);
  const findings = steps.map((step) => webhookFindings(step, deleted));
  // A notice on the release is given once, on one of its CRDs, unless their own labels have raised it.
  const raised = new Set(findings.flat().map(({ rule }) => rule));
  const notices = chartNotices(proposal).filter(({ rule }) => !raised.has(rule));
  const bearer = steps.find(({ change }) => change === 'update') ?? steps[0];

  return Promise.all(
    steps.map(async (step, index) => {
      const crd = { before: (step.live ?? step.manifest) as Crd, after: step.after };
      // Judged apart, since the webhook's token is a hash of the findings that the webhook sees.
      const asWebhook = await judge({ ...crd, findings: findings[index] ?? [] }, options);
      const ownNotices = [...(step === bearer ? notices : []), ...staleNotices(proposal, step, asWebhook)];
      return { ...step, verdict: join(asWebhook, await judge({ ...crd, findings: ownNotices }, options)) };
    }),
  );
}

function webhookFindings({ name, change, live, after }: Step, deleted: string[]): Finding[] {
  if (!live) return [];
  if (change === 'update' && after) return findInUpdate(live, after);
  if (change !== 'delete') return [];
  const all = deleted.map(shellWord).join(' ');
  const [names, likewise] =
    all.length <= MAX_NAMES_IN_ADVICE ? [all, ''] : [shellWord(name), ' (and so for each of the others)'];
  const advice = `Helm deletes a CRD that leaves the release's templates. To keep it${likewise}: kubectl annotate crd ${names} ${RESOURCE_POLICY}=keep --overwrite`;
  return findInDeletion(live).map((finding) => ({ ...finding, advice }));
}

function staleNotices({ standalone, applyArguments }: Proposal, step: Step, verdict: Verdict): Finding[] {
  if (step.change === 'leave stale') {
    const how = step.live ? 'differs' : 'missing';
    return [staleFinding(standalone.has(step.name) ? how : 'hook', applyArguments)];
  }
  const goesMissing = step.change === 'delete' && standalone.has(step.name) && !isDenied(verdict);
  return goesMissing ? [staleFinding('moved', applyArguments)] : [];
}

function chartNotices({ charts }: Proposal): Finding[] {
  if (!charts) return [];
  const { before, after } = charts;
  const other = before.find(({ name }) => name !== after.name);
  if (other) return [{ rule: ownerChanged, ...chartTakeover(other.name, after.name) }];
  const higher = before.find(({ version }) => isDowngrade(version, after.version));
  if (!higher) return [];
  const summary = `the release's chart ${after.name} goes down from ${higher.version} to ${after.version}`;
  return [{ rule: helmDowngrade, summary }];
}

/** The verdicts that have findings, most harmful first, since a reply has room for only a few CRDs. */
export function verdictsOf(steps: ReviewedStep[]): Verdict[] {
  const harm = ({ judgements: [worst] }: Verdict): number =>
    (worst?.action === 'deny' ? 2 : 0) + (worst?.evidence?.affected ? 1 : 0);
  return steps
    .map(({ verdict }) => verdict)
    .filter(({ judgements }) => judgements.length > 0)
    .sort((a, b) => harm(b) - harm(a));
}

/** One verdict from two on the same CRD. The annotation takes a list of tokens, so one command serves both. */
export function join(first: Verdict, second: Verdict): Verdict {
  const all = [...first.judgements, ...second.judgements];
  const needed = [first.token, second.token].filter(Boolean);
  const isPartlyAllowed = needed.length > 0 && all.some(({ waiver }) => waiver?.by === 'token');
  const tokens = isPartlyAllowed ? [...presentedTokens(first.crd).filter(Boolean), ...needed] : needed;
  // The API server refuses this itself, so a token would only let a release start and fail half applied.
  const isHopeless = all.some(
    ({ finding, action }) => action === 'deny' && finding.rule === storedVersionRemoved,
  );
  return {
    crd: first.crd,
    judgements: all.sort((a, b) => Number(b.action === 'deny') - Number(a.action === 'deny')),
    token: isHopeless ? undefined : tokens.join(',') || undefined,
  };
}
