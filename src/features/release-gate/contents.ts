// Reads the parts of a release that the gate needs. A release is mostly other things, which are never parsed.
import type { Crd } from '../../crd/types.ts';
import { hasMoreValues, type Release } from '../../plan/release.ts';
import { manifestsIn } from '../../sources/crds.ts';
import { scanCrds } from '../../sources/rendered.ts';
import type { JsonObject } from '../../util/json.ts';
import { Pacer } from '../../util/pacer.ts';

const MAX_DOCUMENT_VALUES = 300_000;
const API_GROUP = /apiVersion["']?\s*:\s*["']?([a-z\d.-]{1,253})\//g;
const SERVICE = /kind["']?\s*:\s*["']?Service\b/;
const CRD = /^kind[ \t]*:[ \t]*["']?CustomResourceDefinition/m;

export interface Contents {
  templated: Map<string, Crd>;
  standalone: Map<string, Crd>;
  hooks: Map<string, Crd>;
  /** Templates that are CRDs and could not be read. */
  unreadable: string[];
  hasCrds: boolean;
}

export async function readContents(release: Release, deadline: () => AbortSignal): Promise<Contents> {
  const { crds: templated, unreadable } = await scanCrds([release.manifest], deadline);
  const { crds: standalone } = await scanCrds(release.crdFiles, deadline);
  const { crds: hooks } = await scanCrds(release.hooks, deadline);
  const hasCrds = templated.size + standalone.size + hooks.size + unreadable.length > 0;
  return { templated, standalone, hooks, unreadable, hasCrds };
}

/** The templates and hooks that hold an object of one of these CRDs' groups. Most releases have none. */
export function customDocuments(release: Release, crdNames: string[]): string[] {
  const groups = new Set(crdNames.map((name) => name.slice(name.indexOf('.') + 1)));
  const isCustom = (text: string): boolean =>
    [...text.matchAll(API_GROUP)].some(([, group = '']) => groups.has(group));
  const templates = isCustom(release.manifest) ? documentsOf(release) : [];
  return [...templates, ...release.hooks].filter(isCustom);
}

/** What a release's own CRDs may rely on: its Services and its hooks. */
export function companionDocuments(release: Release): string[] {
  return [...documentsOf(release).filter((text) => SERVICE.test(text)), ...release.hooks];
}

/** The templates that are not CRDs, split as Helm splits them. */
export function documentsOf({ manifest }: Release): string[] {
  return manifest.split(/^---/m).filter((text) => !CRD.test(text));
}

/** A document that cannot be read is passed over. Its error is dropped, as it quotes the release. */
export async function readObjects(
  documents: Iterable<string>,
  deadline: () => AbortSignal,
): Promise<JsonObject[]> {
  const objects: JsonObject[] = [];
  let pacer: Pacer | undefined;
  for (const text of documents) {
    pacer ??= new Pacer(deadline());
    if (pacer.isDue()) await pacer.rest();
    if (CRD.test(text) || hasMoreValues(text, MAX_DOCUMENT_VALUES)) continue;
    try {
      for (const object of manifestsIn([{ name: '', text }]).objects) objects.push(object);
    } catch {
      continue;
    }
  }
  return objects;
}

/** Such a hook may delete objects and then fail, so that the CRD webhook never gets to tell of their snapshot. */
export function hasHookBefore({ hooks }: Release, event: string): boolean {
  return hooks.some((hook) => hook.includes(`pre-${event}`));
}
