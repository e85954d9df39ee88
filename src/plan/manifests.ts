// The manifests that come with a change of CRDs.
import type { Crd, KubeObject } from '../crd/types.ts';
import { convertsByWebhook, storedVersions } from '../crd/versions.ts';
import { isObject, type JsonObject } from '../util/json.ts';

export interface Manifest extends KubeObject {
  apiVersion: string;
  kind: string;
}

export interface ServiceName {
  namespace: string;
  name: string;
}

/** Those of the documents that have what every object has. */
export function manifestsAmong(documents: readonly JsonObject[] = []): Manifest[] {
  return documents.filter(
    (document): document is Manifest =>
      typeof document['apiVersion'] === 'string' &&
      typeof document['kind'] === 'string' &&
      isObject(document['metadata']),
  );
}

/** `defaultNamespace` is where a manifest that names none goes. Unknown, it may be any. */
export function isManifestOf(
  { kind, metadata }: Manifest,
  object: { kind: string; name: string; namespace?: string },
  defaultNamespace: string | undefined,
): boolean {
  const namespace = metadata.namespace || defaultNamespace || object.namespace;
  return (
    kind === object.kind &&
    metadata.name === object.name &&
    (!object.namespace || namespace === object.namespace)
  );
}

/** The Service that the API server calls to convert the CRD's objects. With one version it never does. */
export function conversionService(crd: Crd): ServiceName | undefined {
  const { namespace, name } = crd.spec.conversion?.webhook?.clientConfig?.service ?? {};
  const versions = new Set([...crd.spec.versions.map((version) => version.name), ...storedVersions(crd)]);
  return convertsByWebhook(crd) && versions.size > 1 && namespace && name ? { namespace, name } : undefined;
}
