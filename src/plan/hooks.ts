// A hook runs after the gate and before Helm writes any CRD, so it may mend what the gate would deny.
import { rulingFor } from '../policy/policy.ts';
import type { ReviewOptions } from '../review/review-change.ts';
import { denials, type Judgement, type Verdict } from '../review/verdict.ts';
import { managedFieldsStale } from '../rules/managed-fields-stale.ts';
import { storedVersionRemoved } from '../rules/stored-version-removed.ts';
import { stringifyExact } from '../util/exact-json.ts';
import { type Manifest, manifestsAmong } from './manifests.ts';
import { runsAt } from './marks.ts';
import type { Proposal } from './plan.ts';

/** These only serve a hook that does something. */
const INERT_KIND =
  /^(ConfigMap|Secret|Service|ServiceAccount|(Cluster)?Role(Binding)?|NetworkPolicy|Namespace)$/;

/** The hooks that run before the release's CRDs are written, if any of them can act. */
export function earlyHooks({ objects, operation }: Proposal): Manifest[] {
  const hooks = manifestsAmong(objects).filter((one) => operation && runsAt(one, `pre-${operation}`));
  return hooks.some(({ kind }) => !INERT_KIND.test(kind)) ? hooks : [];
}

/**
 * Turns an update's denials into warnings if the hooks may mend them all. Any hook may migrate stored versions. For
 * the content of objects one must name the CRD, or the common hook that makes a certificate would switch the gate off.
 */
export function leftToHooks(
  verdict: Verdict,
  hooks: Manifest[],
  { policy, user, now = Date.now(), isReturn }: ReviewOptions & { isReturn: boolean },
): Verdict | undefined {
  const denied = denials(verdict);
  if (hooks.length === 0 || denied.length === 0) return undefined;
  const { metadata, spec } = verdict.crd;
  const text = stringifyExact(hooks);
  const isNamed = text.includes(spec.group) || text.includes(spec.names.plural);
  const subject = { crd: metadata.name, user, now, isReturn };
  const mayBeMended = ({ finding }: Judgement): boolean =>
    [storedVersionRemoved, managedFieldsStale].includes(finding.rule) ||
    (isNamed && rulingFor(policy, finding, subject).action === 'deny-if-used');
  if (!denied.every(mayBeMended)) return undefined;

  const asWarning = ({ finding, evidence }: Judgement): Judgement => ({
    action: 'warn',
    evidence,
    finding: { ...finding, message: { key: 'left-to-hook', finding: finding.message }, advice: undefined },
  });
  const judgements = verdict.judgements.map((one) => (one.action === 'deny' ? asWarning(one) : one));
  return { ...verdict, judgements, token: undefined };
}
