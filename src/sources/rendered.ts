import type { Crd } from '../crd/types.ts';
import { crdsIn, manifestsIn } from './crds.ts';
import type { Source } from './files.ts';
import type { JsonObject } from '../util/json.ts';
import { Pacer } from '../util/pacer.ts';
import { hasMoreValues } from '../plan/release.ts';

const CRD_KIND = 'CustomResourceDefinition';
const NAMES_CRD_KIND = /kind["']?\s*:\s*(?:[&!]\S{1,64}\s+){0,2}["']?CustomResourceDefinition/;
/** At the top of a document, as opposed to inside a policy or a ConfigMap. */
const IS_OF_CRD_KIND = /^kind[ \t]*:[ \t]*["']?CustomResourceDefinition/m;
/** A CRD of 3 MiB has about a third as many. */
const MAX_DOCUMENT_VALUES = 300_000;

/** The documents of a release that may be CRDs, split as Helm splits them. The rest are never parsed. */
function crdDocuments(manifest: string): string[] {
  if (!manifest.includes(CRD_KIND)) return [];
  return manifest.split(/^---/m).filter((document) => NAMES_CRD_KIND.test(document));
}

/** The CRDs among rendered files, by name. One that cannot be read is an error. */
export function renderedCrds(sources: Source[]): Map<string, Crd> {
  return crdsIn(sources.flatMap((source) => partsOf(source, crdDocuments(source.text))));
}

/** The other manifests among rendered files. They only give warnings, so one that cannot be read is left to Helm. */
export function renderedObjects(sources: Source[]): JsonObject[] {
  const others = (text: string): string[] =>
    text.split(/^---/m).filter((document) => !IS_OF_CRD_KIND.test(document));
  return sources
    .flatMap((source) => partsOf(source, others(source.text)))
    .flatMap((part) => {
      try {
        return manifestsIn([part]).objects;
      } catch {
        return [];
      }
    });
}

function partsOf(source: Source, texts: string[]): Source[] {
  const { name, original = () => ({ file: name, text: source.text }) } = source;
  return texts.map((text) => ({ name, text, original }));
}

export interface ScannedCrds {
  crds: Map<string, Crd>;
  /** Documents that are CRDs and could not be read. The errors are dropped, as they quote their input. */
  unreadable: string[];
}

/** The CRDs of a release under review, where one bad document must not hide the others. */
export async function scanCrds(texts: string[], deadline: () => AbortSignal): Promise<ScannedCrds> {
  const scanned: ScannedCrds = { crds: new Map(), unreadable: [] };
  let pacer: Pacer | undefined;
  for (const text of texts.flatMap(crdDocuments)) {
    pacer ??= new Pacer(deadline());
    if (pacer.isDue()) await pacer.rest();
    const crds = tryReading(text);
    if (!crds && IS_OF_CRD_KIND.test(text)) scanned.unreadable.push(text);
    for (const [name, crd] of crds ?? []) scanned.crds.set(name, crd);
  }
  return scanned;
}

function tryReading(text: string): Map<string, Crd> | undefined {
  try {
    return hasMoreValues(text, MAX_DOCUMENT_VALUES) ? undefined : crdsIn([{ name: '', text }]);
  } catch {
    return undefined;
  }
}
