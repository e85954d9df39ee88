import { isDeletion } from '../policy/pause.ts';
import { defuse, denialMessage, digest, warnings } from '../report/admission.ts';
import { pauseHint } from '../report/pause.ts';
import { clip } from '../util/text.ts';
import { denials, isDenied, type Judgement, type Verdict, wouldDeny } from '../review/verdict.ts';
import type { AdmissionRequest, AdmissionResponse } from './admission-review.ts';
import type { Decision } from './feature.ts';

/** The API server puts the webhook's name in front of each key. */
const AUDIT_ANNOTATIONS: Record<string, (judgement: Judgement) => boolean> = {
  'would-deny': wouldDeny,
  'allowed-by-token': ({ waiver }) => waiver?.by === 'token',
};

export function replyTo({ request, outcome, verdicts, failure }: Decision): AdmissionResponse {
  const { uid } = request;
  if (failure !== undefined) {
    const message = `crd-guard could not judge this request: ${clip(failure, 400)}`;
    if (outcome === 'denied') return { uid, ...denial(message) };
    if (outcome === 'allowed') return { uid, allowed: true, warnings: [message] };
    const warning = `${message}; it would be denied (audit mode)`;
    return { uid, allowed: true, warnings: [warning], auditAnnotations: { 'would-deny': message } };
  }
  if (verdicts.every(({ judgements }) => judgements.length === 0)) return { uid, allowed: true };

  const lines = warnings(verdicts).map(defuse);
  const annotations = Object.entries(AUDIT_ANNOTATIONS)
    .map(([key, pick]) => [key, defuse(digest(verdicts, pick))] as const)
    .filter(([, text]) => text);
  const denied = verdicts.filter(isDenied);
  const footer = isPauseAWayOut(denied, request) ? pauseHint(denied) : undefined;
  return {
    uid,
    ...(outcome === 'denied' ? denial(denialMessage(verdicts, footer)) : { allowed: true }),
    ...(lines.length > 0 && { warnings: lines }),
    ...(annotations.length > 0 && { auditAnnotations: Object.fromEntries(annotations) }),
  };
}

/**
 * A rollback or an apply of many CRDs arrives as one review for each, so any denied update may be one of many.
 * A single deletion is not covered by a plain pause, and a trim of stored versions calls for a migration.
 */
function isPauseAWayOut(denied: Verdict[], { subResource }: AdmissionRequest): boolean {
  if (denied.length > 1) return true;
  return !subResource && denied.flatMap(denials).some(({ finding }) => !isDeletion(finding));
}

/** Always 403: on 409 or 422, `kubectl apply --force` goes on to delete the CRD. */
function denial(message: string): Omit<AdmissionResponse, 'uid'> {
  return { allowed: false, status: { code: 403, reason: 'Forbidden', message: defuse(message) } };
}
