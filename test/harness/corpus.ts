import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';

/** A path inside the folder that CRD_GUARD_TEST_DATA names. */
export function dataPath(...parts: string[]): string {
  const root = process.env.CRD_GUARD_TEST_DATA;
  if (!root) throw new Error('set CRD_GUARD_TEST_DATA to the folder that holds corpus/');
  return resolve(root, ...parts);
}

/** The records of a JSON Lines file, such as `corpus/pruned.jsonl`. */
export function readJsonLines(file: string): any[] {
  const lines = readFileSync(dataPath(file), 'utf8').split('\n');
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export function corpusProjects(): string[] {
  const entries = readdirSync(dataPath('corpus'), { withFileTypes: true });
  return entries
    .filter((entry) => entry.isDirectory())
    .map((entry) => entry.name)
    .sort();
}

function manifestsIn(folder: string): string[] {
  const path = dataPath('corpus', folder);
  const files = existsSync(path) ? readdirSync(path).filter((file) => file.endsWith('.yaml.gz')) : [];
  return files.sort().map((file) => join(folder, file));
}

/** A project's releases, oldest first, as `keda/01-v2.4.0.yaml.gz`. */
export const corpusReleases = (project: string) => manifestsIn(project);

/** A project's files of example resources, as `keda/samples/01-v2.4.0.yaml.gz`. */
export const corpusSamples = (project: string) => manifestsIn(join(project, 'samples'));

/** The YAML text of a release or of a file of samples. */
export const readCorpus = (file: string) => gunzipSync(readFileSync(dataPath('corpus', file))).toString();
