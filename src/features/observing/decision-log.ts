import type { Logger } from 'pino';
import type { Decision, Feature, GuardContext } from '../../admission/feature.ts';
import { MAX_PATH } from '../../report/paths.ts';
import type { Verdict } from '../../review/verdict.ts';
import { clip } from '../../util/text.ts';

/** Real upgrades have a few hundred at most. A line of many megabytes would be cut by whatever collects it. */
const MAX_FINDINGS = 2000;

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
  const snapshots = distinct(verdicts.map(({ snapshot }) => snapshot));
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
      findings: judgements.length > 0 ? verdicts.flatMap(loggedFindings).slice(0, MAX_FINDINGS) : undefined,
      findingsLeftOut: judgements.length > MAX_FINDINGS ? judgements.length - MAX_FINDINGS : undefined,
      snapshots: snapshots.length > 0 ? snapshots : undefined,
      waivedBy: waivedBy.length > 0 ? waivedBy : undefined,
      couldNotLook: couldNotLook.length > 0 ? couldNotLook : undefined,
      error: failure && clip(failure, 400),
      durationMs: Math.round(durationMs * 100) / 100,
    },
    outcome === 'would-deny' ? 'would be denied' : outcome,
  );
}

/** The reply has room for only a few findings. Objects are counted and not named, as logs travel far. */
function loggedFindings({ crd, judgements }: Verdict): object[] {
  return judgements
    .slice(0, MAX_FINDINGS)
    .map(({ finding: { rule, version, path, message }, action, evidence }) => ({
      crd: crd.metadata.name,
      rule: rule.id,
      version,
      path: path && clip(path, MAX_PATH),
      key: message.key,
      action,
      checked: evidence?.checked,
      affected: evidence?.affected,
    }));
}
