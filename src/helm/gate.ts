import type { KubeClient } from '../kube/client.ts';
import { count } from '../report/text.ts';
import type { JudgeOptions } from '../review/judge.ts';
import { isDenied, type Verdict } from '../review/verdict.ts';
import { type Access, mayChangeHistory, permitted, type Rights } from './author.ts';
import { readLiveCrds, readOwners } from './live-crds.ts';
import { scanCrds } from './manifest.ts';
import { namesIn, planSteps, type Proposal, type Step } from './plan.ts';
import type { ReleaseMemory } from './release-memory.ts';
import { type Release, releaseId, UnreadableRelease } from './release.ts';
import { reviewSteps, verdictsOf } from './review.ts';
import { baselineOf, type Operation, type Releases, revisionsBefore, withHistory } from './revisions.ts';
import { foretellUninstall } from './uninstall.ts';

export interface GateRequest {
  client: KubeClient;
  memory: ReleaseMemory;
  release: Release;
  /** Names the release in the state by its Secret, so that one namespace cannot rewrite another's history. */
  key: string;
  judging: Omit<JudgeOptions, 'signal'>;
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
  const hasCrds = templates.crds.size + templates.unreadable.length + standalone.size > 0;
  if (!hasCrds && memory.isStranger(key, releaseId(release))) return { verdicts: [] };

  const signal = deadline();
  const state = await memory.read(signal);
  const earlierIn = (releases: Releases): ReturnType<typeof revisionsBefore> =>
    operation === 'install' ? [] : revisionsBefore(releases, key, revision);
  const earlier = earlierIn(state);
  const { crds, survivors, isKnown } = baselineOf(earlier, revision, operation);
  const annotated = isKnown ? [] : ((await readOwners(client, signal)).crdsOf.get(releaseId(release)) ?? []);
  const certain = new Set([...crds, ...annotated]);
  // A CRD that could not be read has not left the manifest.
  const isUnread = (name: string): boolean => templates.unreadable.some((text) => text.includes(name));
  const candidates = [...certain, ...Object.keys(survivors)].filter((name) => !isUnread(name));

  const lastChart = earlier.at(-1)?.chart;
  const proposal: Proposal = {
    release,
    templated: templates.crds,
    standalone,
    // An install has dealt with crds/ before it creates its Secret.
    standaloneAre: operation === 'install' ? 'created' : 'ignored',
    previous: candidates,
    charts: lastChart && { before: lastChart, after: chart },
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
  const verdicts = verdictsOf(await reviewSteps(proposal, possible, { ...request.judging, signal }));
  if (templates.unreadable.length > 0 && !verdicts.some(isDenied)) {
    const amount = count(templates.unreadable.length, 'CRD');
    throw new UnreadableRelease(`${amount} in the release could not be read; \`crd-guard check\` says why`);
  }

  if (!hasCrds && previous.length === 0 && !state.some((history) => history.release === key))
    return { verdicts };
  if (!(await mayChangeHistory(rights, namesIn(proposal)))) return { verdicts };
  const record = {
    revision,
    chart: { name: chart.name.slice(0, MAX_CHART_TEXT), version: chart.version.slice(0, MAX_CHART_TEXT) },
    crds: [...templates.crds.keys(), ...[...certain].filter(isUnread)],
    deletes: deletedUids(steps),
  };
  return { verdicts, remember: (releases) => withHistory(releases, key, [...earlierIn(releases), record]) };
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
  const { crds: standalone } = await scanCrds(release.crdFiles, deadline);
  const names = [...new Set([...templated.keys(), ...standalone.keys()])].sort();
  if (names.length === 0) return { verdicts: [] };

  const options = { ...request.judging, signal: deadline(), isEnforced };
  const live = await readLiveCrds(client, names, options.signal);
  const existing = names.flatMap((name) => {
    const crd = live.get(name);
    return crd ? [{ name, crd, template: templated.get(name) }] : [];
  });
  const possible = await permitted(rights, existing, ({ template }) => (template ? 'delete' : 'read'));
  const verdicts = await Promise.all(
    possible.map(({ crd, template }) => foretellUninstall(crd, template, options)),
  );
  if (!(await mayChangeHistory(rights, names))) return { verdicts };
  return { verdicts, remember: (releases) => withHistory(releases, key, []) };
}
