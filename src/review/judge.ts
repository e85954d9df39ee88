import { owningRelease } from '../crd/ownership.ts';
import type { Crd, User } from '../crd/types.ts';
import { type Policy, rulingFor } from '../policy/policy.ts';
import { anyObject } from '../rules/shared/any-object.ts';
import type { Action, Finding } from '../rules/types.ts';
import { type EvidenceOptions, gatherEvidence } from './evidence.ts';
import type { Evidence } from './inspector.ts';
import { lookPastConversion } from './second-look.ts';
import { presentedTokens, tokensFor } from './token.ts';
import { denials, type Judgement, type Verdict, waive } from './verdict.ts';

interface Findings {
  before: Crd;
  /** Missing for a deletion. */
  after?: Crd;
  findings: Finding[];
  isReturn: boolean;
  /** The probes pass over what the CRD's release takes back itself. */
  skipsOwn: boolean;
}

interface JudgeOptions extends EvidenceOptions {
  policy: Policy;
  user?: User;
  now?: number;
}

/** From findings, through the policy and the live objects, to a verdict. Only `reviewChange` calls it. */
export async function judge(
  { before, after, findings, isReturn, skipsOwn }: Findings,
  given: JudgeOptions,
): Promise<Verdict> {
  // Evidence is shared between findings that say the same, so these say whose values they leave out.
  const asked = skipsOwn
    ? findings.map((finding) => ({ ...finding, path: `${finding.path} except ${owningRelease(before)}` }))
    : findings;
  const options = { ...given, question: { after, findings: asked } };
  const { policy, user, now = Date.now() } = options;
  const subject = { crd: before.metadata.name, user, now, isReturn };
  const ruled = findings
    .map((finding) => ({ finding, ruling: rulingFor(policy, finding, subject) }))
    .filter(({ ruling }) => ruling.action !== 'off');
  const probes = ruled.flatMap(({ finding }) => finding.probe ?? []);
  // A validation finding is not worth a warning on a CRD with no objects, also one that no object could settle.
  if (ruled.some(({ finding }) => finding.rule.kind === 'validation') && probes.length === 0)
    probes.push(anyObject('exists'));
  const evidenceOf = await gatherEvidence(before, probes, options);
  await lookPastConversion(before, findings, evidenceOf, options);
  const hasNoObjects = [...evidenceOf.values()].some(({ checked, blind }) => checked === 0 && !blind);

  const judgements: Judgement[] = [];
  for (const { finding, ruling } of ruled) {
    const evidence = finding.probe && evidenceOf.get(finding.probe);
    const action = decide(finding, ruling.action, evidence);
    if (finding.otherwise && evidence?.checked && !evidence.affected && !evidence.blind) {
      judgements.push(...(await warnIfUsed(before, { ...finding.otherwise, rule: finding.rule }, options)));
    }
    if (!action) continue;
    const waiver =
      action === 'warn' &&
      ruling.exception &&
      ({ by: 'exception', reason: ruling.exception.reason } as const);
    judgements.push({
      finding,
      action,
      evidence,
      waiver: waiver || undefined,
      isOutright: ruling.action === 'deny',
    });
  }
  // The sort is stable, so within each rank the rules' order of harm holds.
  judgements.sort((a, b) => rank(a) - rank(b));
  const examined = findings.map((finding) => ({
    finding,
    evidence: finding.probe && evidenceOf.get(finding.probe),
  }));
  const verdict: Verdict = { crd: before, after, examined, judgements, hasNoObjects };

  const denied = denials(verdict).map(({ finding }) => finding);
  // Only a CRD from a cluster has a uid, and only there can a token be spent.
  if (denied.length === 0 || !before.metadata.uid) return verdict;
  const tokens = tokensFor(before, denied, now);
  const isPresented = presentedTokens(before, after).some((token) => tokens.includes(token));
  return isPresented ? waive(verdict, { by: 'token' }) : { ...verdict, token: tokens[0] };
}

async function warnIfUsed(crd: Crd, finding: Finding, options: EvidenceOptions): Promise<Judgement[]> {
  const [evidence] = (await gatherEvidence(crd, finding.probe ? [finding.probe] : [], options)).values();
  return evidence?.affected ? [{ finding, action: 'warn', evidence }] : [];
}

function decide(
  finding: Finding,
  action: Action,
  evidence: Evidence | undefined,
): Judgement['action'] | undefined {
  // A fault of the guard's own must never pass for a clean bill.
  const isUsed = evidence !== undefined && (evidence.affected > 0 || evidence.blind?.kind === 'internal');
  // Nothing is allowed for lack of time: the last object may be the one that is harmed.
  const mayBeUsed = isUsed || (evidence?.blind?.kind === 'timeout' && action !== 'warn');
  if (finding.silent === 'unless-used' && !mayBeUsed) return undefined;
  if (finding.notEvaluated ?? evidence?.notEvaluated) return 'warn';
  if (action === 'deny') return 'deny';

  // With no probe there is no way to show that nothing is affected.
  const isBlind = !evidence || evidence.blind !== undefined;
  if (action === 'deny-if-used' && (mayBeUsed || (isBlind && finding.rule.kind === 'data'))) return 'deny';
  return finding.silent === 'if-unused' && !isUsed && !isBlind ? undefined : 'warn';
}

function rank({ action, evidence }: Judgement): number {
  const harm = evidence?.affected ? 0 : !evidence || evidence.blind ? 1 : 2;
  return (action === 'deny' ? 0 : 3) + harm;
}
