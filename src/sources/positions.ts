// Finds the line of a finding. A document is parsed again for that, so a run with no findings pays nothing.
import type { Crd } from '../crd/types.ts';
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
export interface Place {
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
  byName: Map<string, JsonObject | undefined>;
}

/** One step of a formatted path: `.name`, `['name']`, `[*]` or `.*`. */
const STEP = /\.([\w-]+)|\['((?:[^'\\]|\\[^])*)'\]|\[\*\]|\.\*/g;

const outlines = new WeakMap<Source, Outline>();
const keyLines = new WeakMap<object, Map<string, number>>();

/** Where a CRD that was read from a file has a place or, if it lacks the place, the nearest one above it. */
export function positionOf(crd: Crd, place: Place = {}): Position | undefined {
  const source = sourceOf(crd);
  if (!source || source.name === STANDARD_INPUT) return undefined;
  const outline = outlines.get(source) ?? outlineOf(source);
  outlines.set(source, outline);
  const { name } = crd.metadata;
  if (!outline.byName.has(name)) outline.byName.set(name, findManifest(outline, crd));
  return { file: outline.file, line: lineIn(outline.byName.get(name), place) };
}

export function withPositions<T extends Place>(places: T[], crd: Crd | undefined): (T & Partial<Position>)[] {
  return places.map((place) => ({ ...place, ...(crd && positionOf(crd, place)) }));
}

function outlineOf(source: Source): Outline {
  const { file, text } = source.original?.() ?? { file: source.name, text: source.text };
  let nextLine = 1;
  const documents = text.split(/^(?=---\s)/m).map((part) => {
    const firstLine = nextLine;
    nextLine += part.match(/\r\n?|\n/g)?.length ?? 0;
    return { text: part, firstLine };
  });
  return { file, documents, byName: new Map() };
}

/** A template may compute the name, and seldom computes the plural. */
function findManifest({ documents }: Outline, { metadata, spec }: Crd): JsonObject | undefined {
  const having = (value: string, ...keys: string[]): JsonObject | undefined => {
    for (const document of documents) {
      if (!document.text.includes(value)) continue;
      const found = (document.manifests ??= parse(document)).find(
        (manifest) =>
          manifest['kind'] === 'CustomResourceDefinition' && keys.reduce<unknown>(child, manifest) === value,
      );
      if (found) return found;
    }
    return undefined;
  };
  return having(metadata.name, 'metadata', 'name') ?? having(spec.names.plural, 'spec', 'names', 'plural');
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

function lineIn(manifest: JsonObject | undefined, { version, path }: Place): number {
  let line = 1;
  const enter = (parent: unknown, key: string): unknown => {
    line = (isObject(parent) && keyLines.get(parent)?.get(key)) || line;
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
  for (const [step, word, quoted] of path.matchAll(STEP)) {
    const field = word ?? quoted?.replace(/\\([^])/g, '$1');
    if (field !== undefined) schema = enter(child(schema, 'properties'), field);
    else schema = enter(schema, step === '[*]' ? 'items' : 'additionalProperties');
  }
  return line;
}
