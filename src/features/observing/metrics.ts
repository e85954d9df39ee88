import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { BlindCause } from '../../review/objects.ts';
import { type Judgement, withoutPreviews, wouldDeny } from '../../review/verdict.ts';
import { RULES } from '../../rules/index.ts';
import type { Decision, Feature, GuardContext } from '../../admission/feature.ts';

const ENDPOINTS = ['/validate', '/validate-helm'];
const VERDICTS = { allowed: 'allowed', denied: 'denied', 'would-deny': 'would_deny' };
const OUTCOMES = ['denied', 'would_deny', 'warned', 'allowed_by_token'] as const;
const CAUSES: BlindCause[] = ['no-cluster', 'not-served', 'forbidden', 'list-failed', 'timeout', 'internal'];

/** Any pod can read the metrics, so no label names a CRD or a user. Each label has a fixed set of values. */
export function metrics({ registry }: GuardContext): Feature {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name: `crd_guard_${name}_total`, help, labelNames, registers });
  const reviews = counter('reviews', 'Admission reviews answered', 'endpoint', 'verdict');
  const findings = counter('findings', 'Findings, by what came of them', 'rule', 'outcome');
  const evidenceFailures = counter(
    'evidence_failures',
    'Reviews that could not look at all objects',
    'cause',
  );
  const duration = new Histogram({
    name: 'crd_guard_review_duration_seconds',
    help: 'Time from a parsed review to its verdict',
    labelNames: ['endpoint'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30],
    registers,
  });
  registerProcessMetrics(registry);

  // increase() sees nothing in a series whose first sample is already 1.
  for (const endpoint of ENDPOINTS) {
    duration.zero({ endpoint });
    for (const verdict of Object.values(VERDICTS)) reviews.inc({ endpoint, verdict }, 0);
  }
  for (const { id } of RULES) for (const outcome of OUTCOMES) findings.inc({ rule: id, outcome }, 0);
  for (const cause of CAUSES) evidenceFailures.inc({ cause }, 0);

  function observe({ endpoint, request, outcome: verdict, verdicts, durationMs }: Decision): void {
    reviews.inc({ endpoint, verdict: VERDICTS[verdict] });
    duration.observe({ endpoint }, durationMs / 1000);
    const causes = new Set<BlindCause>();
    for (const judgement of withoutPreviews(verdicts).flatMap(({ judgements }) => judgements)) {
      if (judgement.evidence?.blind) causes.add(judgement.evidence.blind.kind);
      const outcome = outcomeOf(judgement);
      // Flux tries a dry run first and stops if it is denied, so there that denial is the only sign.
      if (!request.dryRun || outcome === 'denied') findings.inc({ rule: judgement.finding.rule.id, outcome });
    }
    for (const cause of causes) evidenceFailures.inc({ cause });
  }
  return { observe };
}

function outcomeOf(judgement: Judgement): (typeof OUTCOMES)[number] {
  if (judgement.action === 'deny') return 'denied';
  if (wouldDeny(judgement)) return 'would_deny';
  return judgement.waiver?.by === 'token' ? 'allowed_by_token' : 'warned';
}

/** Read at each scrape. prom-client's default set would keep timers and observers running. */
function registerProcessMetrics(registry: Registry): void {
  new Gauge({
    name: 'process_resident_memory_bytes',
    help: 'Resident memory',
    registers: [registry],
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
  new Counter({
    name: 'process_cpu_seconds_total',
    help: 'User and system CPU time',
    registers: [registry],
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
}
