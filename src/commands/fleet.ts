// Runs `check` or `scan` on one cluster or on several, and joins the reports.
import { findCluster, findFleet, type FleetChoice } from '../kube/find-cluster.ts';
import type { Environment } from '../kube/proxy.ts';
import { type FailOn, resultOf } from '../report/fails.ts';
import { countDenied } from '../report/summary.ts';
import type { Report, ReportCluster } from '../report/types.ts';
import type { TargetCluster } from '../sources/proposal.ts';
import { concurrently } from '../util/concurrently.ts';
import type { Progress } from '../util/progress.ts';
import { shellWord } from '../util/shell.ts';
import { plain } from '../util/text.ts';

/** Most of a cluster's time is spent waiting, and each may hold some pages of objects. */
const CLUSTERS_AT_ONCE = 16;

export interface FleetOptions extends FleetChoice {
  environment: Environment;
  failOn: FailOn;
  progress: Progress;
}

/** With several clusters, one's failure is part of the report. With one, it is thrown. */
export async function onClusters(
  options: FleetOptions,
  run: (target: TargetCluster) => Promise<Report>,
): Promise<Report> {
  const { kubeconfig, context: contexts = [], allContexts, environment, failOn, progress } = options;
  if (!allContexts && contexts.length < 2) {
    const [context] = contexts;
    const report = await run({
      client: findCluster({ kubeconfig, context }, environment),
      context,
      progress,
    });
    return onContext(report, context);
  }

  const fleet = findFleet(options, environment);
  const parts = new Map<string, Report & { error?: string }>();
  await concurrently(fleet, CLUSTERS_AT_ONCE, async ([context, connect]) => {
    const own: Progress = {
      update: (text) => progress.update(`${parts.size} of ${fleet.size} clusters done; ${context}: ${text}`),
      note: (text) => progress.note(`${context}: ${text}`),
    };
    try {
      parts.set(context, onContext(await run({ client: connect(), context, progress: own }), context));
    } catch (error) {
      const { message } = error as Error;
      own.note(message.replaceAll('\n', ' '));
      parts.set(context, { findings: [], crds: [], error: message });
    }
  });

  const ordered = [...fleet.keys()].map((name) => ({ name, findings: [], crds: [], ...parts.get(name) }));
  const clusters = ordered.map((part): ReportCluster => {
    const { name, findings, crds, policy, unfinished, error } = part;
    const denied = countDenied(findings);
    const result = error === undefined ? resultOf(part, failOn) : 'error';
    return {
      name,
      result,
      crds: crds.length,
      denied,
      warnings: findings.length - denied,
      policy,
      unfinished,
      error,
    };
  });
  return {
    findings: ordered.flatMap(({ findings }) => findings),
    crds: ordered.flatMap(({ crds }) => crds),
    clusters,
  };
}

/** Names the context that was chosen, also in the command that allows a change. */
export function onContext(report: Report, cluster: string | undefined): Report {
  if (cluster === undefined) return report;
  const flag = `--context ${shellWord(plain(cluster))}`;
  return {
    ...report,
    findings: report.findings.map((finding) => ({ cluster, ...finding })),
    crds: report.crds.map((crd) => ({ cluster, ...crd, allow: crd.allow && `${crd.allow} ${flag}` })),
  };
}
