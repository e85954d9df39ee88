import { owningChart, owningRelease } from '../../crd/ownership.ts';
import type { KubeClient } from '../../kube/client.ts';
import { count } from '../../util/text.ts';
import type { ReviewOptions } from '../../review/review-change.ts';
import { isDenied, type Verdict } from '../../review/verdict.ts';
import { type Access, mayChangeRecord, permitted, type Rights } from './author.ts';
import { readCrdsOwnedBy, readLiveCrds } from '../../cluster/live-crds.ts';
import { scanCrds } from '../../sources/rendered.ts';
import { namesIn, planSteps, type Proposal, type Step } from '../../plan/plan.ts';
import type { ReleaseMemory } from './release-memory.ts';
import {
  type ChartName,
  type Operation,
  type Release,
  releaseId,
  UnreadableRelease,
} from '../../plan/release.ts';
import { reviewSteps, verdictsOf } from '../../plan/review.ts';
import {
  baselineOf,
  deployedIn,
  type Releases,
  type Revision,
  revisionsBefore,
  withRevisions,
  withUnseen,
} from './revisions.ts';
import { warnOfUninstall } from './uninstall.ts';

export interface GateRequest {
  client: KubeClient;
  memory: ReleaseMemory;
  release: Release;
  /** Names the release in the state by its Secret, so that one namespace cannot rewrite another's record. */
  key: string;
  reviewing: ReviewOptions;
  rights: Rights;
  deadline: () => AbortSignal;
}

export interface GateResult {
  verdicts: Verdict[];
  /** How the state changes if the release goes ahead. */
  remember?: (releases: Releases) => Releases;
}

/** Helm's own limit on a chart's name. */
const MAX_CHART_TEXT = 250;

/** Judges a revision that Helm is about to start. */
export async function reviewRevision(request: GateRequest, operation: Operation): Promise<GateResult> {
  const { client, memory, release, key, rights, deadline } = request;
  const { revision, chart } = release;
  const templates = await scanCrds([release.manifest], deadline);
  const { crds: standalone } = await scanCrds(release.crdFiles, deadline);
  const { crds: hooks } = await scanCrds(release.hooks, deadline);
  const hasCrds = templates.crds.size + templates.unreadable.length + standalone.size + hooks.size > 0;
  if (!hasCrds) memory.cacheNames();
  if (!hasCrds && memory.isKnownToHaveNoCrds(key, releaseId(release))) return { verdicts: [] };

  const signal = deadline();
  const state = await memory.read(signal);
  const earlierIn = (releases: Releases): Revision[] =>
    operation === 'install' ? [] : revisionsBefore(releases, key, revision);
  const earlier = earlierIn(state);
  const { crds, survivors, isKnown } = baselineOf(earlier, revision, operation);
  const readAnnotated = (): Promise<string[]> => readCrdsOwnedBy(client, releaseId(release), signal);
  const certain = new Set([...crds, ...(isKnown ? [] : await readAnnotated())]);
  // A CRD that could not be read has not left the manifest.
  const isUnread = (name: string): boolean => templates.unreadable.some((text) => text.includes(name));
  const candidates = [...certain, ...Object.keys(survivors)].filter((name) => !isUnread(name));

  const proposal: Proposal = {
    release,
    operation,
    templated: templates.crds,
    hooks,
    standalone,
    // An install has dealt with crds/ before it creates its Secret.
    standaloneAre: operation === 'install' ? 'created' : 'ignored',
    previous: candidates,
    applyArguments: [
      `REPO/${chart.name}`,
      '--version',
      chart.version,
      '--release',
      release.name,
      '-n',
      release.namespace,
    ],
  };
  const live = await readLiveCrds(client, namesIn(proposal), signal);
  const previous = candidates.filter(
    (name) => certain.has(name) || survivors[name] === live.get(name)?.metadata.uid,
  );
  const steps = planSteps({ ...proposal, previous }, live);
  // Helm acts with the sender's rights, so it cannot harm the other CRDs.
  const possible = await permitted(rights, steps, accessFor);
  const remembered = [earlier.at(-1), deployedIn(earlier)].flatMap((one) => one?.chart ?? []);
  const before = remembered.length > 0 ? remembered : labelledCharts(release, possible);
  const charts = operation === 'install' ? undefined : { before, after: chart };
  const verdicts = verdictsOf(await reviewSteps({ ...proposal, charts }, possible, request.reviewing));
  if (templates.unreadable.length > 0 && !verdicts.some(isDenied)) {
    const amount = count(templates.unreadable.length, 'CRD');
    throw new UnreadableRelease(`${amount} in the release could not be read; \`crd-guard check\` says why`);
  }

  if (!hasCrds && previous.length === 0 && !state.some((record) => record.release === key)) {
    // CRDs that outlived an uninstall still name the release, and would count as dropped by its next upgrade.
    const hasLeftovers = operation === 'install' && (await readAnnotated()).length > 0;
    if (!hasLeftovers) return { verdicts };
  }
  if (!(await mayChangeRecord(rights, namesIn(proposal)))) return { verdicts };
  const record = {
    revision,
    chart: { name: chart.name.slice(0, MAX_CHART_TEXT), version: chart.version.slice(0, MAX_CHART_TEXT) },
    crds: [...templates.crds.keys(), ...[...certain].filter(isUnread)],
    deletes: deletedUids(steps),
  };
  const revisionsIn = (releases: Releases): Revision[] =>
    operation === 'install' ? [record] : [...withUnseen(earlierIn(releases), revision, [...certain]), record];
  return { verdicts, remember: (releases) => withRevisions(releases, key, revisionsIn(releases)) };
}

/** For a release that is older than the gate. A label with another name may be a subchart's. */
function labelledCharts(release: Release, steps: Step[]): ChartName[] {
  return steps
    .flatMap(({ live }) => (live && owningRelease(live) === releaseId(release) && owningChart(live)) || [])
    .filter(({ name }) => name === release.chart.name);
}

function accessFor({ change }: Step): Access {
  if (change === 'delete') return 'delete';
  return change === 'update' ? 'write' : 'read';
}

function deletedUids(steps: Step[]): Record<string, string> {
  const deletions = steps.filter(({ change }) => change === 'delete');
  return Object.fromEntries(deletions.map(({ name, live }) => [name, live?.metadata.uid ?? '']));
}

/** Says which of a release's CRDs will outlive its uninstall. */
export async function reviewUninstall(request: GateRequest, isEnforced: boolean): Promise<GateResult> {
  const { client, release, key, rights, deadline } = request;
  const { crds: templated } = await scanCrds([release.manifest], deadline);
  const { crds: standalone } = await scanCrds([...release.crdFiles, ...release.hooks], deadline);
  const names = [...new Set([...templated.keys(), ...standalone.keys()])].sort();
  if (names.length === 0) return { verdicts: [] };

  const options = { ...request.reviewing, isEnforced };
  const live = await readLiveCrds(client, names, deadline());
  const existing = names.flatMap((name) => {
    const crd = live.get(name);
    return crd ? [{ name, crd, template: templated.get(name) }] : [];
  });
  const possible = await permitted(rights, existing, ({ template }) => (template ? 'delete' : 'read'));
  const verdicts = await Promise.all(
    possible.map(({ crd, template }) => warnOfUninstall(crd, template, options)),
  );
  if (!(await mayChangeRecord(rights, names))) return { verdicts };
  return { verdicts, remember: (releases) => withRevisions(releases, key, []) };
}
