// What a command's OLD or NEW stands for: manifests or a chart, on disk, at a git revision or in a repository.
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { isObject } from '../util/json.ts';
import { readSources, type Source } from './files.ts';
import { entriesOf } from './git-objects.ts';
import { inWorkTree, parseRevisionPath, GitRevision, type RevisionPath, workTreePrefix } from './revision.ts';
import { KUBECTL_YAML } from './scalars.ts';
import type { Scratch } from './scratch.ts';
import { parseDocuments } from './yaml.ts';

export interface Chart {
  /** As the user wrote it. */
  location: string;
  /** As helm takes it. For a git revision, that is a copy. */
  reference: string;
  isCopy?: boolean;
  isRemote?: boolean;
  /** Where its files are in the work tree, if it is a folder. */
  folder?: () => string;
}

export type Input = { sources: Source[]; chart?: undefined } | { chart: Chart };

/** Flags for helm, each as one argument. */
export interface HelmFlags {
  /** Where the chart comes from and how it is rendered, such as `--version=1.2.0`. */
  chartFlags: string[];
  /** `--values`, `--set` and their kin. */
  valueFlags: string[];
}

export function hasFlags({ chartFlags, valueFlags }: HelmFlags): boolean {
  return chartFlags.length + valueFlags.length > 0;
}

export interface InputOptions extends Pick<HelmFlags, 'chartFlags'> {
  scratch: Scratch;
  onNote: (text: string) => void;
}

const ARCHIVE = /\.(tgz|tar\.gz)$/i;
/** Such as `repo/name` or `oci://...`, or else a mistyped path. */
const CHART_REFERENCE = /^(\w+:\/\/.+|[\w-][\w.-]*\/[\w.-]+)$/;

export async function openInput(location: string, options: InputOptions): Promise<Input> {
  const chart = { location, reference: location };
  // With a repository, a bare name means its chart, even where a folder has that name.
  const hasRepository = options.chartFlags.some((flag) => flag.startsWith('--repo='));
  if (hasRepository && /^\w[\w.-]*$/.test(location) && !isManifestOrArchive(location))
    return { chart: { ...chart, isRemote: true } };
  const revisionPath = revisionPathOf(location);
  if (revisionPath) return openRevision(location, revisionPath, options);
  if (existsSync(join(location, 'Chart.yaml'))) return { chart: { ...chart, folder: () => location } };
  const isChart = existsSync(location)
    ? ARCHIVE.test(location)
    : CHART_REFERENCE.test(location) && !/\.(ya?ml|json)$/i.test(location);
  if (isChart) return { chart: { ...chart, isRemote: !existsSync(location) } };
  const sources: Source[] = [];
  for await (const source of readSources(location)) sources.push(source);
  return { sources };
}

function isManifestOrArchive(location: string): boolean {
  return ARCHIVE.test(location) || /\.(ya?ml|json)$/i.test(location);
}

/** A file may have a colon in its name, so what is on disk comes first. */
export function revisionPathOf(location: string): RevisionPath | undefined {
  return existsSync(location) ? undefined : parseRevisionPath(location);
}

async function openRevision(
  location: string,
  { ref, path }: RevisionPath,
  options: InputOptions,
): Promise<Input> {
  const revision = new GitRevision(ref, options.onNote);
  try {
    const root = await revision.open(path);
    const isFolder = root.type === 'tree';
    if (!(isFolder ? entriesOf(root).some(({ name }) => name === 'Chart.yaml') : ARCHIVE.test(path))) {
      return { sources: await revision.sources(path, root) };
    }
    const fromRoot = posix.join(/^\.\.?\//.test(path) ? workTreePrefix() : '.', path, '.');
    const reference = await copyChart(revision, fromRoot, options.scratch());
    return {
      chart: { location, reference, isCopy: true, folder: isFolder ? () => inWorkTree(path) : undefined },
    };
  } finally {
    revision.close();
  }
}

/** Copies a chart, and the `file://` charts that it depends on, to where they are in the repository. */
async function copyChart(
  revision: GitRevision,
  path: string,
  root: string,
  copied = new Set<string>(),
): Promise<string> {
  const target = join(root, path);
  if (copied.has(target)) return target;
  copied.add(target);
  await revision.copy(path === '.' ? '' : path, target);
  const file = join(target, 'Chart.yaml');
  const [metadata] = existsSync(file)
    ? parseDocuments(readFileSync(file, 'utf8'), `${path}/Chart.yaml`, KUBECTL_YAML)
    : [];
  const dependencies = isObject(metadata) ? [metadata['dependencies']].flat().filter(isObject) : [];
  for (const { repository } of dependencies) {
    const [, relative] = (typeof repository === 'string' && /^file:\/\/(?!\/)(.+)/.exec(repository)) || [];
    const dependency = relative && posix.join(path, relative).replace(/\/$/, '');
    if (dependency && !dependency.startsWith('..')) await copyChart(revision, dependency, root, copied);
  }
  return target;
}

/** Helm runs more than once, so values from standard input or a pipe are put in a private file first. */
export async function rereadable(valueFlags: string[], scratch: Scratch): Promise<string[]> {
  const flags = [...valueFlags];
  for (const [index, flag] of valueFlags.entries()) {
    const [, file] = /^--values=(.*)$/s.exec(flag) ?? [];
    if (file === undefined || !isStream(file)) continue;
    const copy = scratch();
    for await (const { text } of readSources(file)) writeFileSync(copy, text);
    flags[index] = `--values=${copy}`;
  }
  return flags;
}

function isStream(path: string): boolean {
  return path === '-' || path.startsWith('/dev/') || !!statSync(path, { throwIfNoEntry: false })?.isFIFO();
}
