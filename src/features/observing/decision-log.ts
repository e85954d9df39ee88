import type { Logger } from 'pino';
import { clip } from '../../util/text.ts';
import type { Decision, Feature, GuardContext } from '../../admission/feature.ts';

/** Logs one line for each decision, once the reply is on its way. */
export function decisionLog({ log }: GuardContext): Feature {
  return { observe: (decision) => void setImmediate(logDecision, log, decision) };
}

function logDecision(
  log: Logger,
  { endpoint, request, outcome, verdicts, failure, durationMs }: Decision,
): void {
  const judgements = verdicts.flatMap((verdict) => verdict.judgements);
  const distinct = (values: (string | undefined)[]): string[] => [
    ...new Set(values.filter((value) => value !== undefined)),
  ];
  const waivedBy = distinct(judgements.map(({ waiver }) => waiver?.by));
  const couldNotLook = distinct(judgements.map(({ evidence }) => evidence?.blind?.reason));
  const level = failure !== undefined ? 'error' : outcome === 'allowed' ? 'info' : 'warn';
  log[level](
    {
      endpoint,
      uid: request.uid,
      crd: clip(verdicts.map(({ crd }) => crd.metadata.name).join(',') || (request.name ?? ''), 1000),
      user: request.userInfo?.username ?? '',
      operation: request.operation,
      subresource: request.subResource || undefined,
      dryRun: request.dryRun || undefined,
      verdict: outcome,
      rules: distinct(judgements.map(({ finding }) => finding.rule.id)),
      waivedBy: waivedBy.length > 0 ? waivedBy : undefined,
      couldNotLook: couldNotLook.length > 0 ? couldNotLook : undefined,
      error: failure && clip(failure, 400),
      durationMs: Math.round(durationMs * 100) / 100,
    },
    outcome === 'would-deny' ? 'would be denied' : outcome,
  );
}
