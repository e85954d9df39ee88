// What only the whole release shows, and no request about one CRD does.
import { owningRelease } from '../crd/ownership.ts';
import type { KubeObject } from '../crd/types.ts';
import { isDowngrade } from '../crd/version-order.ts';
import type { KubeClient } from '../kube/client.ts';
import { METADATA_ONLY } from '../kube/list.ts';
import { corePath } from '../kube/paths.ts';
import { isDenied, type Verdict } from '../review/verdict.ts';
import { conversionChanged } from '../rules/conversion-changed.ts';
import { staleFinding } from '../rules/crd-stale.ts';
import { helmDowngrade } from '../rules/helm-downgrade.ts';
import { chartTakeover, ownerChanged } from '../rules/owner-changed.ts';
import type { Finding } from '../rules/types.ts';
import { conversionService, isManifestOf, manifestsAmong } from './manifests.ts';
import type { Proposal, Step } from './plan.ts';
import { type ChartName, releaseId } from './release.ts';

function higherChart({ charts }: Proposal): ChartName | undefined {
  return charts?.before.find(
    ({ name, version }) => name === charts.after.name && isDowngrade(version, charts.after.version),
  );
}

/** Whether the release goes back: by a rollback, or to a lower version of its chart. */
export function goesBack(proposal: Proposal): boolean {
  return proposal.operation === 'rollback' || higherChart(proposal) !== undefined;
}

export function chartNotices(proposal: Proposal, steps: Step[]): Finding[] {
  const { charts, operation } = proposal;
  if (!charts) return [];
  const { name: chart, version: to } = charts.after;
  const other = charts.before.find(({ name }) => name !== chart);
  if (other) return [{ rule: ownerChanged, ...chartTakeover(other.name, chart) }];
  const from = higherChart(proposal)?.version;
  if (from) return [{ rule: helmDowngrade, message: { key: 'release-downgrade', chart, from, to } }];
  const isRolledBack = operation === 'rollback' && steps.some(({ change }) => change === 'update');
  return isRolledBack ? [{ rule: helmDowngrade, message: { key: 'release-rollback' } }] : [];
}

export function staleNotices(
  { standalone, applyArguments }: Proposal,
  step: Step,
  verdict: Verdict,
): Finding[] {
  if (step.change === 'leave stale') {
    const how = step.live ? 'differs' : 'missing';
    return [staleFinding(standalone.has(step.name) ? how : 'hook', applyArguments)];
  }
  const goesMissing = step.change === 'delete' && standalone.has(step.name) && !isDenied(verdict);
  return goesMissing ? [staleFinding('moved', applyArguments)] : [];
}

/** Gives the warning for a step whose CRD will convert through a Service that is not there. Each is asked for once. */
export function serviceNotices(
  { objects, release }: Proposal,
  client: KubeClient | undefined,
  deadline: (() => AbortSignal) | undefined,
): (step: Step) => Promise<Finding[]> {
  const manifests = manifestsAmong(objects);
  const lookups = new Map<string, Promise<KubeObject | undefined>>();
  return async ({ change, manifest, live, after }) => {
    const isWritten = change === 'create' || change === 'update';
    const crd = isWritten ? (after ?? manifest) : live;
    const service = crd && change !== 'delete' && conversionService(crd);
    if (!service || !client || !objects) return [];
    if (manifests.some((one) => isManifestOf(one, { kind: 'Service', ...service }, release?.namespace)))
      return [];

    const path = corePath(service.namespace, 'services', service.name);
    const lookup = lookups.get(path) ?? client.find(path, { accept: METADATA_ONLY, signal: deadline?.() });
    lookups.set(path, lookup);
    // A Service that cannot be read may well be there.
    const found = await lookup.catch(() => null);
    const isLeaving = Boolean(found && release && owningRelease(found) === releaseId(release));
    if (!isLeaving && !(found === undefined && isWritten)) return [];
    const message = {
      key: 'service-missing',
      service: `${service.namespace}/${service.name}`,
      isLeaving,
    } as const;
    return [{ rule: conversionChanged, message, advice: { key: 'advise-service' } }];
  };
}
