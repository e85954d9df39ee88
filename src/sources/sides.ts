// Reads the OLD and NEW of `diff`, with no cluster.
import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import type { Crd } from '../crd/types.ts';
import { manifestsIn, noCrdsIn, PartialCrd } from './crds.ts';
import type { Source } from './files.ts';
import { Helm, type HelmChoice } from './helm-cli.ts';
import { type Chart, hasFlags, type HelmFlags, openInput, rereadable, revisionPathOf } from './input.ts';
import { buildKustomization } from './kustomize.ts';
import { inWorkTree, NotInRevision } from './revision.ts';
import { type Scratch, withScratch } from './scratch.ts';
import { buildDependencies, type ChartCrds, explainChartError, renderChart, sortCrds } from './template.ts';

export interface Side extends HelmFlags {
  location: string;
}

/** Its flags are for each side that is a chart, and a side's own come after them. */
export interface SidesOptions extends HelmFlags, HelmChoice {
  release?: string;
  /** A path that OLD's revision lacks holds no CRDs, as before their first commit. */
  missingOk?: boolean;
  onNote: (text: string) => void;
}

export interface SideCrds {
  crds: Map<string, Crd>;
  chart?: ChartCrds;
  isRemote?: boolean;
}

export function readSides(older: Side, newer: Side, options: SidesOptions): Promise<[SideCrds, SideCrds]> {
  const flags = [older, newer, options].flatMap(({ valueFlags }) => valueFlags);
  if ([older.location, newer.location, ...flags].filter((word) => /^(--values=)?-$/.test(word)).length > 1) {
    throw new Error('only one of OLD, NEW and the values can be standard input');
  }
  return withScratch(async (scratch) => {
    const shared = { ...options, scratch, valueFlags: await rereadable(options.valueFlags, scratch) };
    const readingOld = readOld(older, shared);
    const readingNew = readNew(newer, older, readingOld, shared);
    // Both end before the scratch folder goes.
    await Promise.allSettled([readingOld, readingNew]);
    const [before, after] = [await readingOld, await readingNew];
    if (!before.chart && !after.chart && (hasFlags(options) || options.release !== undefined)) {
      throw new Error('neither OLD nor NEW is a chart, so --release, --version and values do not apply.');
    }
    // Such a pair always passes, and is most likely a bump with --version for --new-version.
    if (before.isRemote && older.location === newer.location && !hasFlags(older) && !hasFlags(newer)) {
      throw new Error(
        'OLD and NEW are the same chart. Tell them apart with --old-version and --new-version.',
      );
    }
    return [before, after];
  });
}

type Options = SidesOptions & { scratch: Scratch };

async function readOld(side: Side, options: Options): Promise<SideCrds> {
  try {
    const read = await readSide(side, options);
    // An empty OLD passes anything, so it must show that it is meant.
    if (read.isBlank && !options.missingOk) throw noCrdsIn(side.location);
    if (read.crds.size === 0) options.onNote(`${side.location} has no CRDs, so nothing can be lost.`);
    return read;
  } catch (error) {
    if (!(options.missingOk && error instanceof NotInRevision)) throw error;
    options.onNote(`${side.location} does not exist, so nothing can be lost.`);
    return { crds: new Map() };
  }
}

/** git removes a folder with its last file. That OLD has the same path shows that it is no typing error. */
async function readNew(
  side: Side,
  older: Side,
  before: Promise<SideCrds>,
  options: Options,
): Promise<SideCrds> {
  const [oldPath, newPath] = [older, side].map(({ location }) => revisionPathOf(location)?.path);
  const wasThere = async (path: string): Promise<boolean> =>
    oldPath !== undefined && (await before).crds.size > 0 && posix.relative(inWorkTree(oldPath), path) === '';
  const isMissing = newPath === undefined && side.location !== '-' && !existsSync(side.location);
  if (isMissing && (await wasThere(side.location))) return { crds: new Map() };
  return readSide(side, options).catch(async (error: unknown) => {
    if (error instanceof NotInRevision && (await wasThere(inWorkTree(newPath ?? ''))))
      return { crds: new Map() };
    throw error;
  });
}

async function readSide(side: Side, options: Options): Promise<SideCrds & { isBlank?: boolean }> {
  const { location } = side;
  const chartFlags = [...options.chartFlags, ...side.chartFlags];
  const input = await openInput(location, { ...options, chartFlags });
  if (input.chart) {
    const valueFlags = [...options.valueFlags, ...(await rereadable(side.valueFlags, options.scratch))];
    const chart = await render(input.chart, { chartFlags, valueFlags }, options);
    return {
      chart,
      isRemote: input.chart.isRemote,
      crds: new Map([...chart.standalone, ...chart.hooks, ...chart.templated]),
    };
  }
  if (hasFlags(side))
    throw new Error(`${location} is not a chart, so a version and values do not apply to it.`);
  return readManifests(location, input.sources, options);
}

async function readManifests(
  location: string,
  sources: Source[],
  options: Options,
): Promise<SideCrds & { isBlank: boolean }> {
  try {
    const { crds, holds } = manifestsIn(sources);
    // A command that fails prints nothing, and `helm template` at least ends a line.
    const isFailedPipe = location === '-' && sources[0]?.text === '';
    if (holds === 'other documents' || isFailedPipe) throw noCrdsIn(location);
    return { crds, isBlank: holds === 'nothing' && location !== '-' };
  } catch (error) {
    const crds = error instanceof PartialCrd && (await buildKustomization(location, sources, options));
    if (!crds) throw error;
    return { crds, isBlank: false };
  }
}

async function render(
  chart: Chart,
  { chartFlags, valueFlags }: HelmFlags,
  options: Options,
): Promise<ChartCrds> {
  const helm = new Helm(options);
  // A repository is for the other side.
  const own = chartFlags.filter((flag) => chart.isRemote || !flag.startsWith('--repo='));
  try {
    await buildDependencies(helm, chart);
    return sortCrds(
      await renderChart(helm, chart, { release: options.release, flags: [...own, ...valueFlags] }),
    );
  } catch (error) {
    throw explainChartError(chart, error as Error);
  }
}
