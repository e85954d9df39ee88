// Renders a chart with the user's helm, as an install or upgrade on this cluster would.
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Proposal } from '../plan/plan.ts';
import { type ChartName, parseRelease, type Release } from '../plan/release.ts';
import type { JsonObject } from '../util/json.ts';
import { capabilityFlags } from './capabilities.ts';
import type { Source } from './files.ts';
import { type Helm, HelmError } from './helm-cli.ts';
import type { Chart, HelmFlags } from './input.ts';
import { noteSource, sourceOf } from './origin.ts';
import { renderedCrds } from './rendered.ts';
import { type ChartCrds, objectsIn, renderChart, sortCrds } from './template.ts';

export interface ChartRequest extends HelmFlags {
  helm: Helm;
  client: KubeClient;
  chart: Chart;
  release: string | undefined;
  namespace: string;
  /** What an upgrade does with the release's values. */
  reuse?: 'reuse-values' | 'reset-values' | 'reset-then-reuse-values';
  onNote: (text: string) => void;
}

interface HelmRevision {
  revision: number;
  status: string;
  /** `name-version` */
  chart: string;
}

type Version = Awaited<ReturnType<Helm['version']>>;

/** The chart rendered, but the cluster cannot take it yet: a kind is missing, or something is in the way. */
const NOT_INSTALLABLE =
  /unable to build kubernetes objects|no matches for kind|unable to continue with|another operation/i;

export async function proposeChart(request: ChartRequest): Promise<Proposal> {
  const { helm, release: name, namespace } = request;
  const [version, history] = await Promise.all([helm.version(), readHistory(request)]);
  const last = history.at(-1);
  if (name === undefined || !last || last.status === 'uninstalled') {
    const serverSide = version.major >= 4;
    // With no release named, the chart is rendered as for an upgrade, which also skips Helm's check of owners.
    const mode = name === undefined ? ['--is-upgrade'] : adoptionFlags(version);
    return {
      ...(await template(request, version, mode)),
      release: name === undefined ? undefined : { name, namespace, serverSide },
      operation: name === undefined ? undefined : 'install',
      standaloneAre: name !== undefined && serverSide ? 'written' : 'created',
      previous: [],
    };
  }

  const deployed = history.findLast(({ status }) => status === 'deployed') ?? last;
  const baseline = `--revision=${deployed.revision}`;
  // Only `template` shows subcharts' crds/, and only `upgrade` reuses values exactly as it will for real.
  const [previous, rendered, upgrade] = await Promise.all([
    helm.run(['get', 'manifest', baseline], [name]),
    reusedValues(request, name, baseline).then((values) =>
      template(request, version, ['--is-upgrade'], values),
    ),
    dryRunUpgrade(request, version, name),
  ]);
  const after = upgrade?.chart ?? (await readChartName(request));
  return {
    release: { name, namespace, serverSide: upgrade?.serverSide ?? version.major >= 4 },
    operation: 'upgrade',
    templated: upgrade ? upgradeCrds([upgrade.manifest], rendered.templated, request) : rendered.templated,
    hooks: upgrade ? upgradeCrds(upgrade.hooks, rendered.hooks, request) : rendered.hooks,
    standalone: rendered.standalone,
    objects: rendered.objects,
    standaloneAre: 'ignored',
    previous: [...renderedCrds([{ name: `release ${name}`, text: previous }]).keys()],
    charts: { before: [last, deployed].map(({ chart }) => splitChart(chart, after.name)), after },
  };
}

/** The CRDs of an upgrade's dry run. Only `template` tells which file each came from. */
function upgradeCrds(
  texts: string[],
  templates: Map<string, Crd>,
  { chart }: ChartRequest,
): Map<string, Crd> {
  const crds = renderedCrds(texts.map((text) => ({ name: chart.location, text })));
  for (const [name, crd] of crds) noteSource(crd, sourceOf(templates.get(name) ?? crd));
  return crds;
}

/** Splits `name-version`. Both parts may hold dashes and digits, so the new chart's name is tried first. */
function splitChart(text: string, likelyName: string): ChartName {
  const rest = text.startsWith(`${likelyName}-`) ? text.slice(likelyName.length + 1) : '';
  if (/^v?\d/.test(rest)) return { name: likelyName, version: rest };
  const [, name = text, version = ''] = /^(.*?)-(v?\d+\.\d.*)$/.exec(text) ?? [];
  return { name, version };
}

async function readChartName({ helm, chart, chartFlags }: ChartRequest): Promise<ChartName> {
  const flags = chartFlags.filter((flag) => flag !== '--skip-schema-validation');
  const text = await helm.run(['show', 'chart', ...flags], [chart.reference]);
  // Helm writes the metadata out itself, one top-level key to a line.
  const field = (key: string): string => new RegExp(`^${key}: "?(.*?)"?$`, 'm').exec(text)?.[1] ?? '';
  return { name: field('name'), version: field('version') };
}

async function readHistory({ helm, release, namespace, onNote }: ChartRequest): Promise<HelmRevision[]> {
  if (release === undefined) return [];
  try {
    return JSON.parse(await helm.run(['history', '--output=json'], [release])) as HelmRevision[];
  } catch (error) {
    if (!(error instanceof HelmError && error.message.includes('release: not found'))) throw error;
    onNote(`Namespace ${namespace} has no release ${release}, so this is checked as an install.`);
    return [];
  }
}

/** Helm stops at the first resource that has another owner, and the report should go on to every CRD. */
function adoptionFlags({ major, minor }: Version): string[] {
  return major > 3 || minor >= 17 ? ['--take-ownership'] : [];
}

/** An upgrade that is given no values keeps the release's. */
async function reusedValues(
  request: ChartRequest,
  name: string,
  revision: string,
): Promise<string | undefined> {
  const { helm, reuse, valueFlags } = request;
  if (reuse === 'reset-values' || (!reuse && valueFlags.length > 0)) return undefined;
  const all = reuse === 'reuse-values' ? ['--all'] : [];
  return helm.run(['get', 'values', revision, '--output=json', ...all], [name]);
}

async function dryRunUpgrade(
  request: ChartRequest,
  version: Version,
  name: string,
): Promise<Release | undefined> {
  const { helm, chart, chartFlags, valueFlags, reuse, namespace } = request;
  const command = ['upgrade', '--dry-run=server', '--output=json', '--disable-openapi-validation'];
  const flags = [...adoptionFlags(version), ...chartFlags, ...valueFlags, ...(reuse ? [`--${reuse}`] : [])];
  try {
    const output = await helm.run([...command, ...flags], [name, chart.reference]);
    // Pulling from a registry prints a few lines first.
    return parseRelease(output.slice(output.search(/^\{/m)), namespace);
  } catch (error) {
    if (error instanceof HelmError && NOT_INSTALLABLE.test(error.message)) return undefined;
    throw error;
  }
}

async function template(
  { helm, client, chart, release, chartFlags, valueFlags, onNote }: ChartRequest,
  { major }: Version,
  mode: string[],
  baseValues?: string,
): Promise<ChartCrds & { objects: JsonObject[] }> {
  const flags = [...mode, ...chartFlags, ...(baseValues ? ['--values=-'] : []), ...valueFlags];
  const render = (view: string[]): Promise<Source[]> =>
    renderChart(helm, chart, { release, flags: [...view, ...flags], input: baseValues });
  // Helm 3 needs both flags for `lookup` and `.Capabilities`, and Helm 4 refuses them together.
  const online = ['--dry-run=server', '--disable-openapi-validation', ...(major < 4 ? ['--validate'] : [])];
  const files = await render(online).catch(async (error: unknown) => {
    if (!(error instanceof HelmError && NOT_INSTALLABLE.test(error.message))) throw error;
    const without = major < 4 ? '' : ', and without `lookup`';
    onNote(
      `Helm cannot check the chart's resources on this cluster yet. It is rendered unchecked${without}.`,
    );
    return render([...(major < 4 ? ['--dry-run=server'] : []), ...(await capabilityFlags(client))]);
  });
  return { ...sortCrds(files), objects: objectsIn(files) };
}
