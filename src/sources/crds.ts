import { assertCrd, MalformedCrd } from '../crd/shape.ts';
import type { Crd } from '../crd/types.ts';
import { isObject, type JsonObject, sameJson } from '../util/json.ts';
import { readSources, type Source, STANDARD_INPUT } from './files.ts';
import { parseJsonObject } from './json.ts';
import { exactForm, noteSource, rounded, sourceOf } from './origin.ts';
import { KUBECTL_YAML } from './scalars.ts';
import { parseDocuments } from './yaml.ts';

const CRD_KIND = 'CustomResourceDefinition';
const CRD_API_VERSION = 'apiextensions.k8s.io/v1';

export interface ManifestContents {
  crds: Map<string, Crd>;
  /** Everything else that has a kind and an apiVersion. */
  objects: JsonObject[];
  /** An empty List counts as manifests. Other documents alone are the wrong file, most likely. */
  holds: 'manifests' | 'other documents' | 'nothing';
}

/** A CRD that is only a kustomize patch. */
export class PartialCrd extends Error {}

/** The CRDs of a file, a folder or `-`, by name. Finding none is an error. */
export async function readCrds(location: string): Promise<Map<string, Crd>> {
  const sources: Source[] = [];
  for await (const source of readSources(location)) sources.push(source);
  const crds = crdsIn(sources);
  if (crds.size === 0) throw noCrdsIn(location);
  return crds;
}

export function noCrdsIn(location: string): Error {
  return new Error(`${location === '-' ? STANDARD_INPUT : location}: holds no ${CRD_KIND}.`);
}

/** The CRDs among any manifests, by name. Other kinds and empty documents are passed over. */
export function crdsIn(sources: Source[]): Map<string, Crd> {
  return manifestsIn(sources).crds;
}

export function manifestsIn(sources: Source[]): ManifestContents {
  const crds = new Map<string, Crd>();
  const objects: JsonObject[] = [];
  let [hasDocuments, hasManifests] = [false, false];
  for (const source of sources) {
    explainingTemplates(source, () => {
      const json = parseJsonObject(source.text, source.name);
      const documents = json ? [json] : parseDocuments(source.text, source.name, KUBECTL_YAML);
      const manifests = documents.flatMap(unwrapLists);
      hasDocuments ||= documents.some((document) => document != null);
      hasManifests ||= documents.some(isManifest) || manifests.some(isManifest);
      for (const manifest of manifests) {
        noteSource(manifest, source);
        if (manifest['kind'] === CRD_KIND) add(crds, asCrd(manifest, source), source);
        else if (isManifest(manifest)) objects.push(manifest);
      }
    });
  }
  return { crds, objects, holds: hasManifests ? 'manifests' : hasDocuments ? 'other documents' : 'nothing' };
}

function isManifest(value: unknown): boolean {
  return isObject(value) && typeof value['kind'] === 'string' && typeof value['apiVersion'] === 'string';
}

function add(crds: Map<string, Crd>, crd: Crd, source: Source): void {
  const { name } = crd.metadata;
  const earlier = crds.get(name);
  if (earlier && !sameJson(exactForm(earlier).spec, exactForm(crd).spec)) {
    throw new Error(
      `${source.name}: ${name} differs from its copy in ${sourceOf(earlier)?.name}. Keep only one of them.`,
    );
  }
  noteSource(crd, source);
  crds.set(name, crd);
}

function explainingTemplates(source: Source, read: () => void): void {
  try {
    read();
  } catch (error) {
    if (error instanceof RangeError) throw new Error(`${source.name}: its nesting is too deep to follow`);
    // Descriptions quote templates too, so braces count only once the file has failed, and outside strings.
    const action = /^(?:[ \t]*(?:- )?|[^\n'"#]*?:[ \t]+)\{\{/m.exec(source.text);
    if (!action) throw error;
    const line = source.text.slice(0, action.index + action[0].length).split('\n').length;
    throw new Error(
      `${source.name}:${line}: an unrendered template. Pass the chart's folder, or render it first.`,
    );
  }
}

export function unwrapLists(document: unknown): JsonObject[] {
  if (Array.isArray(document)) return document.flatMap(unwrapLists);
  if (!isObject(document)) return [];
  const { kind, apiVersion, items } = document;
  if (!Array.isArray(items)) return [document];
  // The API server leaves the kind out of a typed list's items.
  const implied = kind === `${CRD_KIND}List` ? { kind: CRD_KIND, apiVersion } : {};
  return items.filter(isObject).flatMap((item) => unwrapLists({ ...implied, ...item }));
}

function asCrd(exact: JsonObject, source: Source): Crd {
  const manifest = rounded(exact);
  const { apiVersion, metadata, spec } = manifest;
  const name = isObject(metadata) && typeof metadata['name'] === 'string' ? metadata['name'] : undefined;
  const isPatch = spec === undefined || (isObject(spec) && !spec['group'] && !spec['names']);
  try {
    if (apiVersion === `${CRD_API_VERSION}beta1`) {
      throw new MalformedCrd(
        `Kubernetes 1.22 and later refuse ${apiVersion}. Use its ${CRD_API_VERSION} form.`,
      );
    }
    if (apiVersion !== CRD_API_VERSION) throw new MalformedCrd(`apiVersion must be ${CRD_API_VERSION}`);
    if (isPatch) {
      throw new MalformedCrd(
        'it has no spec.group, like a kustomize patch. Pass the output of `kubectl kustomize`.',
      );
    }
    assertCrd(manifest);
    assertInstallable(manifest);
    return manifest;
  } catch (error) {
    if (!(error instanceof MalformedCrd)) throw error;
    const at = source.text.indexOf(name ?? CRD_KIND);
    const line = at < 0 ? '' : `:${source.text.slice(0, at).split('\n').length}`;
    throw new (isPatch ? PartialCrd : Error)(
      `${source.name}${line}: ${name ?? `a ${CRD_KIND}`}: ${error.message}`,
    );
  }
}

/** What the API server checks before a webhook sees a CRD, and a verdict on a file would hide. */
function assertInstallable({ metadata, spec }: Crd): void {
  const versions = spec.versions.map(({ name }) => name);
  if (
    [metadata.name, spec.group, spec.names.kind, spec.names.plural, ...versions].some((name) =>
      name.includes('{{'),
    )
  ) {
    throw new MalformedCrd('one of its names is an unrendered template. Render it first.');
  }
  if (new Set(versions).size < versions.length)
    throw new MalformedCrd('two of its versions have the same name');
  if (spec.versions.filter(({ storage }) => storage).length !== 1) {
    throw new MalformedCrd('exactly one version must have storage: true');
  }
}
