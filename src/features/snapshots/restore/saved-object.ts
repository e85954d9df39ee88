// The parts of a saved object that can be written again.
import type { Crd, KubeObject, ObjectMeta, OwnerReference } from '../../../crd/types.ts';
import { ALLOW_ANNOTATION } from '../../../review/token.ts';
import { type JsonObject, own } from '../../../util/json.ts';
import { type Entry, RESTORER } from './field-managers.ts';
import { creatable } from './repair-crd.ts';

type FullMeta = ObjectMeta & { generateName?: string };

/** The API server adds these to an object that is being deleted. */
const DELETION_FINALIZERS = ['foregroundDeletion', 'orphan', 'customresourcecleanup.apiextensions.k8s.io'];

/** The name that the API server gives to whoever wrote an object before its fields were tracked. */
const UNTRACKED = 'before-first-apply';

export function contentOf(object: KubeObject): JsonObject {
  const { apiVersion: _apiVersion, kind: _kind, metadata: _metadata, ...content } = object;
  return content;
}

export function versionNameOf(object: KubeObject): string {
  return String(object['apiVersion']).replace(/^.*\//, '');
}

export function ownersIn(metadata: FullMeta): OwnerReference[] {
  return metadata.ownerReferences ?? [];
}

/** Whether an object has each saved label and annotation, whatever others it has. */
export function hasSavedLabels(saved: ObjectMeta, live: ObjectMeta): boolean {
  return (['labels', 'annotations'] as const).every((field) =>
    Object.entries(saved[field] ?? {}).every(([key, value]) => own(live[field], key) === value),
  );
}

/** The metadata without what the API server sets. */
export function newMetadata(saved: FullMeta, ownerReferences?: OwnerReference[]): FullMeta {
  const { name, generateName, namespace, labels, annotations, deletionTimestamp } = saved;
  const finalizers = saved.finalizers?.filter(
    (name) => !deletionTimestamp || !DELETION_FINALIZERS.includes(name),
  );
  return { name, generateName, namespace, labels, annotations, finalizers, ownerReferences };
}

/** With no owners, and without a token, which was for the CRD that is gone. */
export function newCrd(saved: Crd): Crd {
  const { [ALLOW_ANNOTATION]: _, ...annotations } = saved.metadata.annotations ?? {};
  const metadata = newMetadata({
    ...saved.metadata,
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  });
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata,
    spec: creatable(saved).spec,
  };
}

/**
 * The managers to write a new object and its status as. A create makes its manager own every field, whatever
 * managedFields it is sent. That is right as it stands for the usual object with one author, and saves a request.
 */
export function authorsOf({ managedFields = [] }: ObjectMeta): { object: string; status: string } {
  const ofStatus = managedFields.filter(({ subresource }) => subresource === 'status');
  const [first, ...others] = managedFields.filter((entry) => !ofStatus.includes(entry));
  const isSimple =
    others.length === 0 &&
    ofStatus.length <= 1 &&
    managedFields.every(({ operation }) => operation === 'Update');
  const object = isSimple ? (first?.manager ?? UNTRACKED) : RESTORER;
  return { object, status: isSimple ? (ofStatus[0]?.manager ?? object) : RESTORER };
}

/** The saved managers, with the uids that their owners have now, and in versions that still exist. */
export function formerManagers(
  saved: ObjectMeta,
  newUids: ReadonlyMap<string, string>,
  currentApiVersion: (apiVersion: string) => string,
): Entry[] {
  const text = JSON.stringify(saved.managedFields ?? []).replace(
    /[\da-f-]{36}/g,
    (uid) => newUids.get(uid) ?? uid,
  );
  return (JSON.parse(text) as Entry[]).map((entry) => ({
    ...entry,
    apiVersion: currentApiVersion(entry.apiVersion ?? ''),
  }));
}
