import { isDenied, type Verdict, waive, wouldDeny } from '../review/verdict.ts';
import {
  type AdmissionRequest,
  type AdmissionReview,
  decodeRequest,
  encodeResponse,
} from './admission-review.ts';
import type { Deadline, Decision, Endpoint, Feature, GuardContext } from './feature.ts';
import { replyTo } from './reply.ts';

/** `timeoutMs` is what is left of the API server's patience. Throws `MalformedReview`, and nothing else. */
export type ReviewHandler = (body: unknown, timeoutMs: number) => Promise<AdmissionReview>;

/** Shares of the timeout: evidence stops first, then the features' hooks, which leaves time to reply. */
const EVIDENCE_SHARE = 0.75;
const HOOKS_SHARE = 0.9;
const LATE_WAIVER_SHARE = 0.94;
const REPLY_SHARE = 0.96;

/** One for all: a new error's stack would keep its review in memory for as long as background work holds the signal. */
const TIME_RAN_OUT = new Error('time ran out');

/** Wraps an endpoint in all that every review shares: decoding, the deadline, the mode, the hooks and the reply. */
export function admit(endpoint: Endpoint, { mode, log }: GuardContext, features: Feature[]): ReviewHandler {
  async function applyWaivers(verdicts: Verdict[], deadline: Deadline): Promise<Verdict[]> {
    if (mode === 'audit') return verdicts.map((verdict) => waive(verdict, { by: 'audit' }));
    let waived = verdicts;
    for (const feature of features) if (feature.waive) waived = await feature.waive(waived, deadline());
    return waived;
  }

  async function decide(
    request: AdmissionRequest,
    deadlineAt: (share: number) => Deadline,
    inTime: <T>(work: Promise<T>) => Promise<T>,
  ): Promise<Decision> {
    const review = await inTime(endpoint.review(request, deadlineAt(EVIDENCE_SHARE)));
    const deadline = deadlineAt(HOOKS_SHARE);
    const decisionOn = (verdicts: Verdict[]): Decision => ({
      endpoint: endpoint.path,
      request,
      verdicts,
      change: review.change,
      details: review.details,
      outcome: outcomeOf(verdicts),
      durationMs: 0,
    });
    const { verdicts } = review;
    let decision = decisionOn(verdicts.some(isDenied) ? await applyWaivers(verdicts, deadline) : verdicts);
    const waiveLate = (late: Verdict[]): Promise<Verdict[]> =>
      applyWaivers(late, deadlineAt(LATE_WAIVER_SHARE));
    for (const { beforeReply } of features) {
      const work = beforeReply?.(decision, deadline, waiveLate);
      const replaced = work && (await inTime(work));
      if (replaced) decision = decisionOn(replaced);
    }
    return decision;
  }

  return async (body, timeoutMs) => {
    const started = performance.now();
    const request = decodeRequest(body);
    const elapsed = (): number => performance.now() - started;
    // AbortSignal.timeout cannot be cancelled, and would outlive each review by seconds.
    const timers: NodeJS.Timeout[] = [];
    const giveUpAt = (share: number, giveUp: (error: Error) => void): void => {
      const delayMs = Math.max(0, Math.floor(timeoutMs * share - elapsed()));
      timers.push(setTimeout(giveUp, delayMs, TIME_RAN_OUT));
    };
    /** Whatever the work does, there is a reply. */
    const inTime = <T>(work: Promise<T>): Promise<T> =>
      new Promise((resolve, reject) => {
        giveUpAt(REPLY_SHARE, reject);
        work.then(resolve, reject);
      });
    const deadlineAt = (share: number): Deadline => {
      let signal: AbortSignal | undefined;
      return () => {
        if (signal) return signal;
        const controller = new AbortController();
        giveUpAt(share, (error) => controller.abort(error));
        return (signal = controller.signal);
      };
    };

    let decision: Decision;
    let response: ReturnType<typeof replyTo>;
    try {
      decision = await decide(request, deadlineAt, inTime);
      const asked = decision.outcome === 'denied' ? features : [];
      response = replyTo(
        decision,
        asked.flatMap(({ wayOut }) => wayOut?.(decision) ?? []),
      );
    } catch (error) {
      const outcome = endpoint.failsOpen ? 'allowed' : mode === 'audit' ? 'would-deny' : 'denied';
      const failure = (error as Error).message;
      decision = { endpoint: endpoint.path, request, verdicts: [], outcome, failure, durationMs: 0 };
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
