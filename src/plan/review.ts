import { owningRelease } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { storageVersion } from '../crd/versions.ts';
import type { KubeClient } from '../kube/client.ts';
import type { UpdateMemory } from '../review/own-objects.ts';
import { reviewChange, type ReviewOptions } from '../review/review-change.ts';
import { presentedTokens } from '../review/token.ts';
import type { Judgement, Verdict } from '../review/verdict.ts';
import { labelledDowngrade } from '../rules/helm-downgrade.ts';
import type { Message } from '../rules/messages/index.ts';
import { anyObject } from '../rules/shared/any-object.ts';
import { storedVersionRemoved } from '../rules/stored-version-removed.ts';
import type { Finding, Memory } from '../rules/types.ts';
import { earlyHooks, leftToHooks } from './hooks.ts';
import type { Manifest } from './manifests.ts';
import { chartNotices, goesBack, serviceNotices, staleNotices } from './notices.ts';
import type { Proposal, Step } from './plan.ts';
import { otherPruningCrds, prunedManifests } from './pruned.ts';
import { releaseId } from './release.ts';

export interface PlanOptions extends ReviewOptions {
  /** For the Services and the other CRDs that the proposal relies on. */
  client?: KubeClient;
  /** Narrows those other CRDs to the ones that the user may be told of. */
  readable?: (steps: Step[]) => Promise<Step[]>;
  /** What the cluster's guard remembers. `after` has the generation that the API server will give it. */
  recall?: (before: Crd, after: Crd) => Memory | Promise<Memory>;
  /** Whether the CRD webhook is about to give its own warnings to the same user. */
  isPreview?: boolean;
}

export interface ReviewedStep extends Step {
  verdict: Verdict;
  /** What an update was judged with. */
  memory?: UpdateMemory;
  /** The CRD webhook will deny this, unless a hook mends it first. */
  isLeftToHook?: boolean;
}

/** Judges each step as the CRD webhook will, and adds what only the whole release shows. */
export async function reviewSteps(
  proposal: Proposal,
  steps: Step[],
  options: PlanOptions,
): Promise<ReviewedStep[]> {
  const { client, deadline, readable = (all) => all } = options;
  const deleted = steps.filter(({ change }) => change === 'delete').map(({ name }) => name);
  const hooks = earlyHooks(proposal);
  const [reviewed, others] = await Promise.all([
    Promise.all(steps.map((step) => reviewAsWebhook(proposal, step, { deleted, hooks }, options))),
    client ? otherPruningCrds(proposal, steps, client, deadline).then(readable) : [],
  ]);
  // A notice on the release is given once, on one of its CRDs, unless their own labels have raised it.
  const raised = new Set(
    reviewed.flatMap(({ verdict }) => verdict.judgements.map(({ finding }) => finding.rule)),
  );
  const notices = chartNotices(proposal, steps).filter(({ rule }) => !raised.has(rule));
  const bearer = reviewed.find(({ change }) => change === 'update') ?? reviewed[0];
  const serviceNoticesOf = serviceNotices(proposal, client, deadline);

  return Promise.all(
    [...reviewed, ...others.map(unjudged)].map(async (step) => {
      const { verdict, after } = step;
      const pruned = prunedManifests(proposal, step);
      const extraFindings = [
        ...(step === bearer ? notices : []),
        ...staleNotices(proposal, step, verdict),
        ...(reviewed.includes(step) ? await serviceNoticesOf(step) : []),
        ...pruned.keys(),
      ];
      // Judged apart, since the webhook's token is a hash of the findings that the webhook sees.
      const onRelease = await reviewChange(
        { type: 'none', before: verdict.crd, after, extraFindings },
        options,
      );
      const judgements = onRelease.judgements.map((one) => {
        const evidence = pruned.get(one.finding);
        return evidence ? { ...one, evidence, finding: { ...one.finding, probe: SET_IN_MANIFESTS } } : one;
      });
      return { ...step, verdict: mergeVerdicts(verdict, { ...onRelease, judgements }, hooks.length > 0) };
    }),
  );
}

/** Never run: it only words the count of manifests. */
const SET_IN_MANIFESTS = { ...anyObject('set'), stopsEarly: false };

function unjudged(step: Step): ReviewedStep {
  return { ...step, verdict: { crd: (step.live ?? step.manifest) as Crd, judgements: [] } };
}

/** The verdict on one update that is part of a proposal. */
export async function reviewUpdate(
  proposal: Proposal,
  before: Crd,
  after: Crd,
  options: PlanOptions,
): Promise<Verdict> {
  const memory = await memoryOf(proposal, before, after, options);
  return reviewChange({ type: 'update', before, after, memory }, options);
}

async function memoryOf(proposal: Proposal, live: Crd, after: Crd, { recall }: PlanOptions): Promise<Memory> {
  const metadata = { ...after.metadata, generation: (live.metadata.generation ?? 0) + 1 };
  return { ...(await recall?.(live, { ...after, metadata })), isReturn: goesBack(proposal) };
}

function rewritesOwn(proposal: Proposal, step: Step): boolean {
  const { release, objects, operation } = proposal;
  if (!release || !objects || operation === 'install' || step.source !== 'templated' || !step.live)
    return false;
  return owningRelease(step.live) === releaseId(release) && prunedManifests(proposal, step).size === 0;
}

async function reviewAsWebhook(
  proposal: Proposal,
  step: Step,
  { deleted, hooks }: { deleted: string[]; hooks: Manifest[] },
  options: PlanOptions,
): Promise<ReviewedStep> {
  const { name, change, live, after, source } = step;
  const reworded = (verdict: Verdict, adviceOn: (finding: Finding) => Message | undefined): Verdict => ({
    ...verdict,
    judgements: verdict.judgements.map((one): Judgement => {
      const advice = adviceOn(one.finding);
      return {
        ...one,
        isPreview: options.isPreview,
        finding: advice ? { ...one.finding, advice } : one.finding,
      };
    }),
  });
  if (live && change === 'delete') {
    const verdict = await reviewChange({ type: 'deletion', before: live }, options);
    return { ...step, verdict: reworded(verdict, () => ({ key: 'advise-keep', crd: name, all: deleted })) };
  }
  if (!live || !after || change !== 'update') return unjudged(step);

  const memory = {
    ...(await memoryOf(proposal, live, after, options)),
    rewritesOwn: rewritesOwn(proposal, step),
  };
  const judged = await reviewChange({ type: 'update', before: live, after, memory }, options);
  const verdict = reworded(judged, (finding) => storageAdvice(live, after, finding));
  const isReturn = Boolean(memory.isReturn || memory.hadSchemasBefore || labelledDowngrade(live, after));
  // An install that fails halfway may be uninstalled with all that it adopted, so it is never left to chance.
  const mayWait = source !== 'standalone' && proposal.operation !== 'install';
  const left = mayWait ? leftToHooks(verdict, hooks, { ...options, isReturn }) : undefined;
  return { ...step, memory, verdict: left ?? verdict, isLeftToHook: left !== undefined };
}

/** The usual advice is to change the manifest, which the user of a chart or of a rollback cannot do. */
function storageAdvice(live: Crd, after: Crd, { rule, version: dropped }: Finding): Message | undefined {
  if (rule !== storedVersionRemoved) return undefined;
  const indexOf = (name: string | undefined): number =>
    live.spec.versions.findIndex((one) => one.name === name);
  const version = storageVersion(after)?.name;
  if (!version || indexOf(version) < 0 || storageVersion(live)?.name !== dropped) return undefined;
  const crd = live.metadata.name;
  return { key: 'advise-storage-back', crd, version, from: indexOf(dropped), to: indexOf(version) };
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
export function mergeVerdicts(first: Verdict, second: Verdict, mayMigrate = false): Verdict {
  const all = [...first.judgements, ...second.judgements];
  const needed = [first.token, second.token].filter(Boolean);
  const isPartlyAllowed = needed.length > 0 && all.some(({ waiver }) => waiver?.by === 'token');
  const tokens = isPartlyAllowed ? [...presentedTokens(first.crd).filter(Boolean), ...needed] : needed;
  // The API server refuses this itself, so a token would only let a release start and fail half applied.
  const isRefusedAnyway =
    !mayMigrate &&
    all.some(({ finding, action }) => action === 'deny' && finding.rule === storedVersionRemoved);
  return {
    ...first,
    examined: [...(first.examined ?? []), ...(second.examined ?? [])],
    judgements: all.sort((a, b) => Number(b.action === 'deny') - Number(a.action === 'deny')),
    token: isRefusedAnyway ? undefined : tokens.join(',') || undefined,
  };
}
