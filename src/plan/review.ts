import type { Crd } from '../crd/types.ts';
import { isDowngrade } from '../crd/version-order.ts';
import { reviewChange, type ReviewOptions } from '../review/review-change.ts';
import { presentedTokens } from '../review/token.ts';
import { isDenied, type Verdict } from '../review/verdict.ts';
import { staleFinding } from '../rules/crd-stale.ts';
import { helmDowngrade } from '../rules/helm-downgrade.ts';
import { chartTakeover, ownerChanged } from '../rules/owner-changed.ts';
import { storedVersionRemoved } from '../rules/stored-version-removed.ts';
import type { Finding } from '../rules/types.ts';
import type { Proposal, Step } from './plan.ts';

export interface ReviewedStep extends Step {
  verdict: Verdict;
}

/** Judges each step as the CRD webhook will, and adds what only the whole release shows. */
export async function reviewSteps(
  proposal: Proposal,
  steps: Step[],
  options: ReviewOptions,
): Promise<ReviewedStep[]> {
  const deleted = steps.filter(({ change }) => change === 'delete').map(({ name }) => name);
  const reviewed = await Promise.all(
    steps.map(async (step) => ({ ...step, verdict: await reviewAsWebhook(step, deleted, options) })),
  );
  // A notice on the release is given once, on one of its CRDs, unless their own labels have raised it.
  const raised = new Set(
    reviewed.flatMap(({ verdict }) => verdict.judgements.map(({ finding }) => finding.rule)),
  );
  const notices = chartNotices(proposal).filter(({ rule }) => !raised.has(rule));
  const bearer = reviewed.find(({ change }) => change === 'update') ?? reviewed[0];

  return Promise.all(
    reviewed.map(async (step) => {
      const { verdict, after } = step;
      const extraFindings = [...(step === bearer ? notices : []), ...staleNotices(proposal, step, verdict)];
      // Judged apart, since the webhook's token is a hash of the findings that the webhook sees.
      const onRelease = await reviewChange(
        { type: 'none', before: verdict.crd, after, extraFindings },
        options,
      );
      return { ...step, verdict: mergeVerdicts(verdict, onRelease) };
    }),
  );
}

async function reviewAsWebhook(step: Step, deleted: string[], options: ReviewOptions): Promise<Verdict> {
  const { name, change, live, manifest, after } = step;
  if (live && after && change === 'update')
    return reviewChange({ type: 'update', before: live, after }, options);
  if (!live || change !== 'delete') return { crd: (live ?? manifest) as Crd, judgements: [] };
  const verdict = await reviewChange({ type: 'deletion', before: live }, options);
  const advice = { key: 'advise-keep', crd: name, all: deleted } as const;
  return {
    ...verdict,
    judgements: verdict.judgements.map((one) => ({ ...one, finding: { ...one.finding, advice } })),
  };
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
  const message = {
    key: 'release-downgrade',
    chart: after.name,
    from: higher.version,
    to: after.version,
  } as const;
  return [{ rule: helmDowngrade, message }];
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
export function mergeVerdicts(first: Verdict, second: Verdict): Verdict {
  const all = [...first.judgements, ...second.judgements];
  const needed = [first.token, second.token].filter(Boolean);
  const isPartlyAllowed = needed.length > 0 && all.some(({ waiver }) => waiver?.by === 'token');
  const tokens = isPartlyAllowed ? [...presentedTokens(first.crd).filter(Boolean), ...needed] : needed;
  // The API server refuses this itself, so a token would only let a release start and fail half applied.
  const isRefusedAnyway = all.some(
    ({ finding, action }) => action === 'deny' && finding.rule === storedVersionRemoved,
  );
  return {
    ...first,
    examined: [...(first.examined ?? []), ...(second.examined ?? [])],
    judgements: all.sort((a, b) => Number(b.action === 'deny') - Number(a.action === 'deny')),
    token: isRefusedAnyway ? undefined : tokens.join(',') || undefined,
  };
}
