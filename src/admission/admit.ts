import { isDenied, type Verdict, waive, wouldDeny } from '../review/verdict.ts';
import {
  type AdmissionRequest,
  type AdmissionReview,
  decodeRequest,
  encodeResponse,
} from './admission-review.ts';
import type { Decision, Endpoint, Feature, GuardContext } from './feature.ts';
import { replyTo } from './reply.ts';

/** `timeoutMs` is what is left of the API server's patience. Throws `MalformedReview`, and nothing else. */
export type ReviewHandler = (body: unknown, timeoutMs: number) => Promise<AdmissionReview>;

/** Shares of the timeout: evidence stops first, which leaves time to look for a pause and to reply. */
const EVIDENCE_SHARE = 0.75;
const PAUSE_SHARE = 0.9;

/** Wraps an endpoint in all that every review shares: decoding, the deadline, the mode and the reply. */
export function admit(endpoint: Endpoint, { mode, log }: GuardContext, features: Feature[]): ReviewHandler {
  async function decide(
    request: AdmissionRequest,
    until: (share: number) => AbortSignal,
  ): Promise<Verdict[]> {
    let deadline: AbortSignal | undefined;
    let verdicts = await endpoint.review(request, () => (deadline ??= until(EVIDENCE_SHARE)));
    if (!verdicts.some(isDenied)) return verdicts;
    if (mode === 'audit') return verdicts.map((verdict) => waive(verdict, { by: 'audit' }));
    for (const feature of features)
      verdicts = (await feature.waive?.(verdicts, until(PAUSE_SHARE))) ?? verdicts;
    return verdicts;
  }

  return async (body, timeoutMs) => {
    const started = performance.now();
    const request = decodeRequest(body);
    const elapsed = (): number => performance.now() - started;
    // AbortSignal.timeout cannot be cancelled, and would outlive each review by seconds.
    const timers: NodeJS.Timeout[] = [];
    const until = (share: number): AbortSignal => {
      const controller = new AbortController();
      const giveUp = (): void => controller.abort(new Error('time ran out'));
      timers.push(setTimeout(giveUp, Math.max(0, timeoutMs * share - elapsed())));
      return controller.signal;
    };

    let decision: Decision;
    let response: ReturnType<typeof replyTo>;
    const common = { endpoint: endpoint.path, request, durationMs: 0 };
    try {
      const verdicts = await decide(request, until);
      decision = { ...common, verdicts, outcome: outcomeOf(verdicts) };
      response = replyTo(decision);
    } catch (error) {
      const outcome = endpoint.failsOpen ? 'allowed' : mode === 'audit' ? 'would-deny' : 'denied';
      decision = { ...common, verdicts: [], outcome, failure: (error as Error).message };
      response = replyTo(decision);
    }
    for (const timer of timers) clearTimeout(timer);
    decision.durationMs = elapsed();
    for (const { observe } of features) {
      try {
        observe?.(decision);
      } catch (error) {
        log.error({ err: error }, 'could not record a decision');
      }
    }
    return encodeResponse(response);
  };
}

function outcomeOf(verdicts: Verdict[]): Decision['outcome'] {
  if (verdicts.some(isDenied)) return 'denied';
  return verdicts.some(({ judgements }) => judgements.some(wouldDeny)) ? 'would-deny' : 'allowed';
}
