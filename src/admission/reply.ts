import { denialMessage } from '../report/reply/denial.ts';
import { digest } from '../report/reply/digest.ts';
import { withoutFluxTriggers } from '../report/reply/flux.ts';
import { warnings } from '../report/reply/warnings.ts';
import { type Judgement, wouldDeny } from '../review/verdict.ts';
import { clip } from '../util/text.ts';
import type { AdmissionResponse } from './admission-review.ts';
import type { Decision } from './feature.ts';

/** The API server puts the webhook's name in front of each key. */
const AUDIT_ANNOTATIONS: Record<string, (judgement: Judgement) => boolean> = {
  'would-deny': wouldDeny,
  'allowed-by-token': ({ waiver }) => waiver?.by === 'token',
};

/** `waysOut` are the last lines of a denial. */
export function replyTo(
  { request, outcome, verdicts, failure }: Decision,
  waysOut: string[] = [],
): AdmissionResponse {
  const { uid } = request;
  if (failure !== undefined) {
    const message = `crd-guard could not judge this request: ${clip(failure, 400)}`;
    if (outcome === 'denied') return { uid, ...denial(message) };
    if (outcome === 'allowed') return { uid, allowed: true, warnings: [message] };
    const warning = `${message}; it would be denied (audit mode)`;
    return { uid, allowed: true, warnings: [warning], auditAnnotations: { 'would-deny': message } };
  }
  if (verdicts.every(({ judgements, notes }) => judgements.length === 0 && !notes))
    return { uid, allowed: true };

  const lines = warnings(verdicts).map(withoutFluxTriggers);
  const annotations = Object.entries(AUDIT_ANNOTATIONS)
    .map(([key, pick]) => [key, withoutFluxTriggers(digest(verdicts, pick))] as const)
    .filter(([, text]) => text);
  return {
    uid,
    ...(outcome === 'denied'
      ? denial(
          denialMessage(verdicts, {
            user: request.userInfo,
            fieldManager: request.options?.fieldManager,
            waysOut,
          }),
        )
      : { allowed: true }),
    ...(lines.length > 0 && { warnings: lines }),
    ...(annotations.length > 0 && { auditAnnotations: Object.fromEntries(annotations) }),
  };
}

/** Always 403: on 409 or 422, `kubectl apply --force` goes on to delete the CRD. */
function denial(message: string): Omit<AdmissionResponse, 'uid'> {
  return {
    allowed: false,
    status: { code: 403, reason: 'Forbidden', message: withoutFluxTriggers(message) },
  };
}
