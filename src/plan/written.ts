// What a live CRD becomes when a manifest is written over it. The webhook will see this, not the manifest.
import { owningRelease } from '../crd/ownership.ts';
import type { Crd, ManagedFieldsEntry, ObjectMeta } from '../crd/types.ts';
import { convertsByWebhook, storedVersions } from '../crd/versions.ts';
import { isHelm } from '../review/own-objects.ts';
import { isObject, type JsonObject, own, sameJson } from '../util/json.ts';
import { type ReleaseName, releaseId } from './release.ts';
import { storedSpec } from './stored-form.ts';

export const FIELD_MANAGER = 'crd-guard';

const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
const MANAGED_BY = 'app.kubernetes.io/managed-by';

const INSTALLERS = [
  FIELD_MANAGER,
  'kubectl-client-side-apply',
  'kubectl-replace',
  'kustomize-controller',
  'argocd-controller',
];

type Manager = ManagedFieldsEntry & { fieldsV1?: JsonObject };

/** Whose fields go when a manifest leaves them out. Everyone else's, such as a CA injector's, stay. */
interface Predecessors {
  metadata: Manager[];
  spec: Manager[];
  /** Server-side apply keeps a field that someone else has applied too, and a client-side patch does not. */
  serverSide: boolean;
}

const isOwnApply = ({ manager, operation }: Manager): boolean =>
  manager === FIELD_MANAGER && operation === 'Apply';

/** Whoever wrote an earlier manifest of the CRD, as opposed to a patch of one part. */
function isInstaller(entry: Manager): boolean {
  // Only a whole manifest sets the group, whichever tool sends it.
  return ownsSpec(entry, 'group') || isHelm(entry) || INSTALLERS.includes(entry.manager ?? '');
}

function ownsSpec({ fieldsV1 }: Manager, field: string): boolean {
  return below(below([fieldsV1], 'spec'), field).length > 0;
}

function managersOf({ metadata }: Crd): Manager[] {
  return (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
}

/** The release that owns the CRD, or else whoever last wrote its versions. */
export function describeOwner(live: Crd): string | undefined {
  const release = owningRelease(live);
  if (release) return `release ${release}`;
  const writer = managersOf(live).findLast((entry) => ownsSpec(entry, 'versions'))?.manager;
  return writer && `field manager ${writer}`;
}

/** After Helm has written one of a release's templates. */
export function writtenByHelm(live: Crd, manifest: Crd, release: ReleaseName, serverSide: boolean): Crd {
  const { labels, annotations } = manifest.metadata;
  const metadata = {
    ...manifest.metadata,
    labels: { ...labels, [MANAGED_BY]: 'Helm' },
    annotations: { ...annotations, [RELEASE_NAME]: release.name, [RELEASE_NAMESPACE]: release.namespace },
  };
  // A client-side patch removes what the release's last manifest had, so it removes nothing on adoption.
  const isOwn = owningRelease(live) === releaseId(release);
  const helm = managersOf(live).filter(
    (entry) => isHelm(entry) && (isOwn || (serverSide && entry.operation === 'Apply')),
  );
  return written(live, { ...manifest, metadata }, { metadata: helm, spec: helm, serverSide });
}

/** After Helm 4 has applied a hook, to which it adds no marks of ownership. */
export function writtenByHook(live: Crd, manifest: Crd): Crd {
  const helm = managersOf(live).filter((entry) => isHelm(entry) && entry.operation === 'Apply');
  return written(live, manifest, { metadata: helm, spec: helm, serverSide: true });
}

/** After `crd-guard apply`, which takes the spec over from earlier installers and leaves their metadata. */
export function writtenByApply(live: Crd, manifest: Crd, takesOver = isInstaller): Crd {
  const managers = managersOf(live);
  const after = written(live, applyConfiguration(live, manifest), {
    metadata: managers.filter(isOwnApply),
    spec: managers.filter(takesOver),
    serverSide: true,
  });
  // An operator that installed its own CRD has also injected the CA, without which conversion stops.
  const clientConfig = after.spec.conversion?.webhook?.clientConfig;
  if (clientConfig && !clientConfig.caBundle && takesOver !== isOwnApply) {
    const { conversion } = writtenByApply(live, manifest, isOwnApply).spec;
    const caBundle = conversion?.webhook?.clientConfig?.caBundle;
    if (caBundle) clientConfig.caBundle = caBundle;
  }
  return after;
}

/** Whether server-side apply alone would keep part of an earlier installer's spec. */
export function leavesFieldsBehind(live: Crd, manifest: Crd): boolean {
  const withoutTakeover = writtenByApply(live, manifest, isOwnApply);
  if (!isSameCrd(writtenByApply(live, manifest), withoutTakeover)) return true;
  // An injected caBundle would outlive its webhook, which the API server refuses.
  return convertsByWebhook(live) && !convertsByWebhook(withoutTakeover);
}

/**
 * What `crd-guard apply` sends: no status, nothing that a server set, and no claim on Helm's ownership
 * unless the manifest names another release.
 */
export function applyConfiguration(live: Crd | undefined, manifest: Crd): Crd {
  const { apiVersion, kind, metadata, spec } = manifest;
  const owner = live && owningRelease(live);
  const staysOwner = owner && (owningRelease(manifest) ?? owner) === owner;
  const helmKeys = staysOwner ? [RELEASE_NAME, RELEASE_NAMESPACE, MANAGED_BY] : [];
  const others = (map: Record<string, string> | undefined): Record<string, string> | undefined => {
    const entries = Object.entries(map ?? {}).filter(([key]) => !helmKeys.includes(key));
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  const { name, labels, annotations, finalizers } = metadata;
  const ownMetadata = { name, labels: others(labels), annotations: others(annotations), finalizers };
  return { apiVersion, kind, metadata: ownMetadata, spec: withoutPlaceholderCa(spec) };
}

/** Generators write a blank `caBundle` such as `Cg==` for an injector to fill. It must not replace the real one. */
function withoutPlaceholderCa(spec: Crd['spec']): Crd['spec'] {
  const { conversion } = spec;
  const { caBundle, ...clientConfig } = conversion?.webhook?.clientConfig ?? {};
  if (typeof caBundle !== 'string' || Buffer.from(caBundle, 'base64').toString().trim()) return spec;
  return { ...spec, conversion: { ...conversion, webhook: { ...conversion?.webhook, clientConfig } } };
}

export function isSameCrd(a: Crd, b: Crd): boolean {
  return sameJson(authoredPart(a), authoredPart(b));
}

/** The part of a stored CRD that comes from manifests. */
export function authoredPart({ metadata: { labels = {}, annotations = {} }, spec }: Crd): JsonObject {
  return { metadata: { labels, annotations }, spec };
}

function written(live: Crd, manifest: Crd, predecessors: Predecessors): Crd {
  const merged = (field: 'metadata' | 'spec', was: unknown, wanted: unknown): unknown => {
    const gone = predecessors[field];
    const staying = managersOf(live).filter((entry) => predecessors.serverSide && !gone.includes(entry));
    const fieldsOf = (entries: Manager[]): unknown[] =>
      below(
        entries.map(({ fieldsV1 }) => fieldsV1),
        field,
      );
    return merge(was, wanted, fieldsOf(gone), fieldsOf(staying));
  };
  const { labels, annotations } = manifest.metadata;
  const metadata = merged('metadata', live.metadata, {
    labels: labels ?? undefined,
    annotations: annotations ?? undefined,
  }) as ObjectMeta;
  const spec = merged('spec', live.spec, manifest.spec) as Crd['spec'];
  // On a CRD born as v1beta1 this was the server's default, so no manifest's omission removes it.
  spec.preserveUnknownFields = manifest.spec.preserveUnknownFields ?? live.spec.preserveUnknownFields;

  const after = { ...live, metadata, spec: storedSpec(spec, live.spec) };
  return { ...after, status: { ...live.status, storedVersions: storedVersions(after) } };
}

/** The members of managedFields sets for one field. */
function below(sets: unknown[], field: string): unknown[] {
  return sets.flatMap((set) => (isObject(set) ? (own(set, `f:${field}`) ?? []) : []));
}

/** Maps merge and all else is replaced: every list in a CRD's spec is atomic. */
function merge(live: unknown, wanted: unknown, released: unknown[], held: unknown[]): unknown {
  if (wanted === null) return undefined;
  if (wanted === undefined && released.length === 0) return live;
  if (!isObject(live)) return wanted ?? (held.length > 0 ? live : undefined);
  if (wanted !== undefined && !isObject(wanted)) return wanted;
  const members = [...new Set([...Object.keys(live), ...Object.keys(wanted ?? {})])]
    .map((key) => [key, merge(own(live, key), own(wanted, key), below(released, key), below(held, key))])
    .filter(([, value]) => value !== undefined);
  return members.length > 0 || wanted ? Object.fromEntries(members) : undefined;
}
