import type { Cluster } from '../../cluster/cluster.ts';
import { readCrdsOwnedBy, readLiveCrds } from '../../cluster/live-crds.ts';
import { owningChart, owningRelease } from '../../crd/ownership.ts';
import { namesIn, planSteps, type Proposal, type Step } from '../../plan/plan.ts';
import {
  type ChartName,
  type Operation,
  type Release,
  releaseId,
  UnreadableRelease,
} from '../../plan/release.ts';
import { type PlanOptions, reviewSteps, verdictsOf } from '../../plan/review.ts';
import { isDenied, type Verdict } from '../../review/verdict.ts';
import { shellWord } from '../../util/shell.ts';
import { clip, count } from '../../util/text.ts';
import { type Access, mayChangeRecord, permitted, type Rights } from './author.ts';
import { companionDocuments, customDocuments, hasHookBefore, readContents, readObjects } from './contents.ts';
import { clearancesFor } from './clearances.ts';
import type { ReleaseMemory } from './release-memory.ts';
import {
  baselineOf,
  deployedIn,
  type Releases,
  type Revision,
  revisionsBefore,
  withRevisions,
  withUnseen,
} from './revisions.ts';

export interface GateRequest {
  cluster: Cluster;
  memory: ReleaseMemory;
  release: Release;
  /** Names the release in the state by its Secret, so that one namespace cannot rewrite another's record. */
  key: string;
  reviewing: PlanOptions;
  rights: Rights;
  deadline: () => AbortSignal;
}

export interface GateResult {
  verdicts: Verdict[];
  /** How the state changes if the release goes ahead. */
  remember?: (releases: Releases) => Releases;
  /** A last line for a denial. */
  wayOut?: string;
}

/** Helm's own limit on a chart's name. */
const MAX_CHART_TEXT = 250;

/** Judges a revision that Helm is about to start. */
export async function reviewRevision(request: GateRequest, operation: Operation): Promise<GateResult> {
  const { cluster, memory, release, key, rights, deadline } = request;
  const { client } = cluster;
  const { revision, chart } = release;
  const { unreadable, hasCrds, ...contents } = await readContents(release, deadline);
  const where = ['--release', release.name, '-n', release.namespace];
  const alone: Proposal = {
    ...contents,
    release,
    operation,
    // An install has dealt with crds/ before it creates its Secret.
    standaloneAre: operation === 'install' ? 'created' : 'ignored',
    previous: [],
    applyArguments: [`REPO/${chart.name}`, '--version', chart.version, ...where],
  };
  const custom = customDocuments(release, [...namesIn(alone), ...cluster.crds.names()]);
  // Helm acts with the sender's rights, so it cannot harm the other CRDs.
  const readable = (steps: Step[]): Promise<Step[]> => permitted(rights, steps, accessFor);
  const options: PlanOptions = { ...request.reviewing, client, readable, isPreview: true };
  async function withoutCrds(): Promise<GateResult> {
    if (custom.length === 0) return { verdicts: [] };
    const objects = await readObjects(custom, deadline);
    return { verdicts: verdictsOf(await reviewSteps({ ...alone, objects }, [], options)) };
  }
  if (!hasCrds) memory.cacheNames();
  if (!hasCrds && memory.isKnownToHaveNoCrds(key, releaseId(release))) return withoutCrds();

  const signal = deadline();
  const state = await memory.read(signal);
  const isNew = !state?.some((record) => record.release === key);
  if (!hasCrds && state && isNew && memory.isNamedByNoCrd(releaseId(release))) return withoutCrds();

  const earlierIn = (releases: Releases): Revision[] =>
    operation === 'install' ? [] : revisionsBefore(releases, key, revision);
  // State that cannot be read counts as none, which sends the gate to the owner annotations.
  const earlier = earlierIn(state ?? []);
  const { crds, survivors, isKnown } = baselineOf(earlier, revision, operation);
  const readAnnotated = (): Promise<string[]> => readCrdsOwnedBy(client, releaseId(release), signal);
  const certain = new Set([...crds, ...(isKnown ? [] : await readAnnotated())]);
  // A CRD that could not be read has not left the manifest.
  const isUnread = (name: string): boolean => unreadable.some((text) => text.includes(name));
  const candidates = [...certain, ...Object.keys(survivors)].filter((name) => !isUnread(name));

  const names = namesIn({ ...alone, previous: candidates });
  const live = await readLiveCrds(client, names, signal);
  const previous = candidates.filter(
    (name) => certain.has(name) || survivors[name] === live.get(name)?.metadata.uid,
  );
  const steps = planSteps({ ...alone, previous }, live);
  const possible = await readable(steps);
  const remembered = [earlier.at(-1), deployedIn(earlier)].flatMap((one) => one?.chart ?? []);
  const before = remembered.length > 0 ? remembered : labelledCharts(release, possible);
  const charts = operation === 'install' ? undefined : { before, after: chart };
  const objects = await readObjects(new Set([...custom, ...companionDocuments(release)]), deadline);
  const reviewed = await reviewSteps({ ...alone, previous, charts, objects }, possible, options);
  const areNotesRepeated = !hasHookBefore(release, operation);
  const result = {
    verdicts: withWorstDenialShown(verdictsOf(reviewed)).map((verdict) => ({ ...verdict, areNotesRepeated })),
    wayOut: operation === 'rollback' ? ifPruned(release) : undefined,
  };
  if (unreadable.length > 0 && !result.verdicts.some(isDenied)) {
    const amount = count(unreadable.length, 'CRD');
    throw new UnreadableRelease(`${amount} in the release could not be read; \`crd-guard check\` says why`);
  }

  if (!hasCrds && previous.length === 0 && isNew) {
    // CRDs that outlived an uninstall still name the release, and would count as dropped by its next upgrade.
    const hasLeftovers = operation === 'install' && (await readAnnotated()).length > 0;
    if (!hasLeftovers) return result;
  }
  // Helm does not write crds/ here, so a release with other CRDs needs no rights on those to get its clearances.
  const recorded = [...new Set([...contents.templated.keys(), ...candidates])];
  if (!(await mayChangeRecord(rights, recorded.length > 0 ? recorded : names))) return result;
  const record: Revision = {
    revision,
    chart: { name: chart.name.slice(0, MAX_CHART_TEXT), version: chart.version.slice(0, MAX_CHART_TEXT) },
    crds: [...contents.templated.keys(), ...[...certain].filter(isUnread)],
    deletes: deletedUids(steps),
    passed: clearancesFor(reviewed, Date.now()),
  };
  const revisionsIn = (releases: Releases): Revision[] =>
    operation === 'install' ? [record] : [...withUnseen(earlierIn(releases), revision, [...certain]), record];
  return { ...result, remember: (releases) => withRevisions(releases, key, revisionsIn(releases)) };
}

/**
 * In audit mode or under a pause, one line says that the gate would have stopped the release. The webhook tells the
 * rest, and leaves the gate one line for a CRD, so a notice that only the gate can give takes its place.
 */
function withWorstDenialShown(verdicts: Verdict[]): Verdict[] {
  const [first, ...others] = verdicts;
  const [worst, ...rest] = first?.judgements ?? [];
  if (!first || worst?.action !== 'deny' || rest.some(({ isPreview }) => !isPreview)) return verdicts;
  return [{ ...first, judgements: [{ ...worst, isShown: true }, ...rest] }, ...others];
}

/** Helm makes room in a full history before it asks, and may have pruned the very revision that it goes back to. */
function ifPruned({ name, namespace, chart, rollbackTo }: Release): string {
  const target = rollbackTo === undefined ? 'that revision' : `revision ${rollbackTo}`;
  const words = [name, `REPO/${chart.name}`, '--version', chart.version, '-n', namespace];
  const command = words.map((word) => shellWord(clip(word, MAX_CHART_TEXT))).join(' ');
  return `Helm prunes the oldest revision of a full history before it asks. If \`helm history\` no longer lists ${target}, go back with its chart, and add its values: helm upgrade ${command}`;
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
