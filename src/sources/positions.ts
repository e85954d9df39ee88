// Finds the line of a finding. A document is parsed again for that, so a run with no findings pays nothing.
import type { Crd, KubeObject } from '../crd/types.ts';
import { isObject, type JsonObject, own } from '../util/json.ts';
import { unwrapLists } from './crds.ts';
import { type Source, STANDARD_INPUT } from './files.ts';
import { sourceOf } from './origin.ts';
import { onMapping } from './pairs.ts';
import { KUBECTL_YAML } from './scalars.ts';
import { parseDocuments } from './yaml.ts';

export interface Position {
  file: string;
  line: number;
}

/** A place in a CRD, as a finding names it. */
export interface FindingPlace {
  version?: string | null;
  path?: string | null;
}

interface Document {
  text: string;
  /** Counted from 1. */
  firstLine: number;
  manifests?: JsonObject[];
}

interface Outline {
  file: string;
  documents: Document[];
}

/** One step of a formatted path: `.name`, `['name']`, `[*]` or `.*`. */
const STEP = /\.([\w-]+)|\['((?:[^'\\]|\\[^])*)'\]|\[\*\]|\.\*/g;

const outlines = new WeakMap<object, Outline>();
/** Each CRD as it was parsed the second time, with lines. */
const twins = new WeakMap<Crd, JsonObject | undefined>();
const keyLines = new WeakMap<object, Map<string, number>>();

/** Where a CRD that was read from a file has a place or, if it lacks the place, the nearest one above it. */
export function positionOf(crd: Crd, place: FindingPlace = {}): Position | undefined {
  const outline = outlineFor(crd);
  if (!outline) return undefined;
  const { kind = '', metadata, spec } = crd;
  if (!twins.has(crd)) {
    // A template may compute the name, and seldom computes the plural.
    twins.set(
      crd,
      find(outline, kind, metadata.name, ['metadata', 'name']) ??
        find(outline, kind, spec.names.plural, ['spec', 'names', 'plural']),
    );
  }
  return { file: outline.file, line: lineIn(twins.get(crd), place) };
}

/** Where a custom object that was read from a file sets a path. */
export function positionInObject(object: KubeObject & { kind: string }, path: string): Position | undefined {
  const outline = outlineFor(object);
  if (!outline) return undefined;
  const { kind, metadata } = object;
  let values: unknown[] = [
    find(outline, kind, String(metadata.name), ['metadata', 'name']) ?? find(outline, kind, kind, ['kind']),
  ];
  let line = 1;
  for (const field of stepsOf(path)) {
    if (typeof field === 'string') {
      line = values.map((value) => lineOf(value, field)).find(Boolean) ?? line;
      values = values.map((value) => child(value, field));
    } else {
      values = values.flatMap((value) => Object.values(value ?? {}) as unknown[]);
    }
  }
  return { file: outline.file, line };
}

function outlineFor(manifest: object): Outline | undefined {
  const source = sourceOf(manifest);
  if (!source || source.name === STANDARD_INPUT) return undefined;
  // The documents of one rendered file share their original.
  const key = source.original ?? source;
  if (!outlines.has(key)) outlines.set(key, outlineOf(source));
  return outlines.get(key);
}

function outlineOf(source: Source): Outline {
  const { file, text } = source.original?.() ?? { file: source.name, text: source.text };
  let nextLine = 1;
  const documents = text.split(/^(?=---\s)/m).map((part) => {
    const firstLine = nextLine;
    nextLine += part.match(/\r\n?|\n/g)?.length ?? 0;
    return { text: part, firstLine };
  });
  return { file, documents };
}

/** The first manifest of a kind that has a value under some keys. */
function find({ documents }: Outline, kind: string, value: string, keys: string[]): JsonObject | undefined {
  for (const document of documents) {
    if (!document.text.includes(value)) continue;
    const found = (document.manifests ??= parse(document)).find(
      (manifest) => manifest['kind'] === kind && keys.reduce<unknown>(child, manifest) === value,
    );
    if (found) return found;
  }
  return undefined;
}

function parse({ text, firstLine }: Document): JsonObject[] {
  const listener = onMapping((mapping, pairs) => {
    keyLines.set(mapping, new Map(pairs.map(({ key, line }) => [key, firstLine + line])));
  });
  try {
    return parseDocuments(text, '', KUBECTL_YAML, listener).flatMap(unwrapLists);
  } catch {
    // Some templates are no YAML, and JSON may nest deeper than YAML. Their findings point to the first line.
    return [];
  }
}

function child(parent: unknown, key: string): unknown {
  return isObject(parent) ? own(parent, key) : undefined;
}

function lineOf(parent: unknown, key: string): number | undefined {
  return isObject(parent) ? keyLines.get(parent)?.get(key) : undefined;
}

/** Each is a field's name, or the schema keyword for all of a list's items or a map's values. */
function stepsOf(path: string): (string | { keyword: string })[] {
  return Array.from(
    path.matchAll(STEP),
    ([step, word, quoted]) =>
      word ??
      quoted?.replace(/\\([^])/g, '$1') ?? { keyword: step === '[*]' ? 'items' : 'additionalProperties' },
  );
}

function lineIn(manifest: JsonObject | undefined, { version, path }: FindingPlace): number {
  let line = 1;
  const enter = (parent: unknown, key: string): unknown => {
    line = lineOf(parent, key) ?? line;
    return child(parent, key);
  };
  enter(child(manifest, 'metadata'), 'name');
  if (!version && !path) return line;

  const versions = enter(child(manifest, 'spec'), 'versions');
  const entry: unknown = (Array.isArray(versions) ? versions : []).find((candidate) =>
    version ? child(candidate, 'name') === version : child(candidate, 'storage'),
  );
  enter(entry, 'name');
  if (!path) return line;

  let schema = enter(child(entry, 'schema'), 'openAPIV3Schema');
  for (const step of stepsOf(path)) {
    schema =
      typeof step === 'string' ? enter(child(schema, 'properties'), step) : enter(schema, step.keyword);
  }
  return line;
}
