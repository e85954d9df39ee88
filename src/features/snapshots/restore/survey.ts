// A first reading of a snapshot, before anything is written.
import type { Crd, KubeObject } from '../../../crd/types.ts';
import { findVersion } from '../../../crd/versions.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { ifAllowed } from '../../../kube/errors.ts';
import { type Snapshot, SnapshotError } from '../types.ts';
import { hasValueToMove, type Move } from './moves.ts';
import type { Owners } from './owners.ts';
import { versionNameOf } from './saved-object.ts';

export interface Survey {
  snapshot: Snapshot;
  /** The versions that its objects were read through. */
  versions: Set<string>;
  /** The moves that it has values for. */
  moves: Move[];
}

const API_SERVICES_PATH = '/apis/apiregistration.k8s.io/v1/apiservices';

/** One segment of a URL's path, which cannot lead out of its collection. */
const SEGMENT = /^(?!\.\.?$)[^/%]+$/;

/** Refuses a snapshot that would have any other kind written than its own CRD's. */
export async function surveySnapshot(
  client: KubeClient,
  snapshot: Snapshot,
  moves: readonly Move[],
  owners: Owners,
): Promise<Survey> {
  const { crd, info } = snapshot;
  const refuse = (why: string): never => {
    throw new SnapshotError(`snapshot ${info.id} cannot be restored: ${why}. Nothing was changed.`);
  };
  const { group, names, versions: all } = crd.spec;
  const segments = [group, names.plural, ...all.map(({ name }) => name)];
  if (crd.metadata.name !== `${names.plural}.${group}` || !segments.every((name) => SEGMENT.test(name)))
    refuse('its CRD is not valid');
  if (await isBuiltIn(client, crd)) refuse(`the group ${group} is not served from CRDs`);

  const versions = new Set<string>();
  const unused = new Set(moves);
  owners.noteReferences(crd.metadata);
  for await (const object of snapshot.objects()) {
    if (!belongsTo(crd, object)) refuse(`it holds an object that is not a ${names.kind} of ${group}`);
    versions.add(versionNameOf(object));
    owners.noteReferences(object.metadata);
    for (const move of unused) if (hasValueToMove(object, move)) unused.delete(move);
  }
  return { snapshot, versions, moves: moves.filter((move) => !unused.has(move)) };
}

function belongsTo(crd: Crd, object: KubeObject): boolean {
  const version = findVersion(crd, versionNameOf(object));
  const { name, namespace } = object.metadata;
  return (
    object['apiVersion'] === `${crd.spec.group}/${version?.name}` &&
    object['kind'] === crd.spec.names.kind &&
    SEGMENT.test(name) &&
    (crd.spec.scope === 'Cluster' ? !namespace : SEGMENT.test(namespace ?? ''))
  );
}

/** A CRD can be created in the group of a built-in kind, whose own API then still answers at those paths. */
async function isBuiltIn(client: KubeClient, { spec }: Crd): Promise<boolean> {
  if (!spec.group.endsWith('.k8s.io')) return !spec.group.includes('.');
  for (const { name } of spec.versions) {
    const service = await ifAllowed(
      client.find<KubeObject>(`${API_SERVICES_PATH}/${encodeURIComponent(`${name}.${spec.group}`)}`),
    );
    if (service && service.metadata.labels?.['kube-aggregator.kubernetes.io/automanaged'] !== 'true')
      return true;
  }
  return false;
}
