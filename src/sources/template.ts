// Runs `helm template`, and sorts the CRDs that come out by what Helm does with them.
import { existsSync, readFileSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import type { Crd } from '../crd/types.ts';
import { isHook } from '../plan/marks.ts';
import type { JsonObject } from '../util/json.ts';
import type { Source } from './files.ts';
import { type Helm, HelmError } from './helm-cli.ts';
import type { Chart } from './input.ts';
import { renderedCrds, renderedObjects } from './rendered.ts';
import { withScratch } from './scratch.ts';

export interface ChartCrds {
  templated: Map<string, Crd>;
  hooks: Map<string, Crd>;
  /** From `crds/`, the subcharts' too. */
  standalone: Map<string, Crd>;
}

const IN_CRDS_FOLDER = /^[^/]+\/(charts\/[^/]+\/)*crds\//;
const HELMS_HEADER = /^---\n# Source: .*\n/;

/** Renders into a private folder, since on standard output a file's own comments can pass for its path. */
export function renderChart(
  helm: Helm,
  chart: Chart,
  { release = 'release-name', flags, input }: { release?: string; flags: string[]; input?: string },
): Promise<Source[]> {
  return withScratch(async (scratch) => {
    const folder = scratch();
    await helm.run(
      ['template', '--include-crds', `--output-dir=${folder}`, ...flags],
      [release, chart.reference],
      input,
    );
    // Helm makes no folder for a chart that renders nothing.
    const entries = existsSync(folder) ? await readdir(folder, { recursive: true, withFileTypes: true }) : [];
    const sources: Source[] = [];
    for (const entry of entries.filter((candidate) => candidate.isFile())) {
      const path = join(entry.parentPath, entry.name);
      const [name, text] = [relative(folder, path).replaceAll(sep, '/'), await readFile(path, 'utf8')];
      sources.push({
        name,
        text,
        original: () => originalOf(chart, name) ?? { file: name, text: text.replace(HELMS_HEADER, '') },
      });
    }
    return sources;
  });
}

export function objectsIn(files: Source[]): JsonObject[] {
  return renderedObjects(files.filter(({ name }) => !IN_CRDS_FOLDER.test(name)));
}

export function sortCrds(files: Source[]): ChartCrds {
  const templates = [...renderedCrds(files.filter(({ name }) => !IN_CRDS_FOLDER.test(name)))];
  return {
    templated: new Map(templates.filter(([, crd]) => !isHook(crd))),
    hooks: new Map(templates.filter(([, crd]) => isHook(crd))),
    standalone: renderedCrds(files.filter(({ name }) => IN_CRDS_FOLDER.test(name))),
  };
}

/** The file of a chart's folder that a rendered one came from, with the lines that a person sees. */
function originalOf(
  { reference, folder }: Chart,
  rendered: string,
): { file: string; text: string } | undefined {
  const path = rendered.slice(rendered.indexOf('/') + 1);
  if (!folder || !existsSync(join(reference, path))) return undefined;
  const text = readFileSync(join(reference, path), 'utf8');
  return { file: join(folder(), path), text: IN_CRDS_FOLDER.test(rendered) ? text : withoutActions(text) };
}

/** Most templates of a CRD are YAML once their actions are gone. An action that makes a key leaves a stand-in. */
function withoutActions(template: string): string {
  return template.replace(
    /\{\{[^]*?\}\}(:)?/g,
    (action, colon?: string) => action.replace(/[^\n]/g, '') + (colon ? 'key:' : ''),
  );
}

/** Dependencies are seldom committed, so the copy of a revision's chart gets those of its lock file. */
export async function buildDependencies(helm: Helm, { reference, isCopy, folder }: Chart): Promise<void> {
  if (!isCopy || !folder) return;
  const listed = await helm.run(['dependency', 'list'], [reference]);
  if (/\smissing\s*$/m.test(listed)) await helm.run(['dependency', 'build'], [reference]);
}

/** A mistyped `config/crd` looks like a chart of the repository `config`. */
export function explainChartError({ location, isRemote }: Chart, error: Error): Error {
  const isUnknown =
    error instanceof HelmError
      ? /repo \S+ not found/.test(error.message)
      : error.message.startsWith('cannot run');
  if (!isUnknown || !isRemote) return error;
  return new Error(`${location}: no such file or folder. As a chart: ${error.message}`);
}
