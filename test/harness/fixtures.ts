import { randomBytes, randomUUID } from 'node:crypto';

export const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

export const uniqueName = (prefix: string) => `${prefix}-${randomBytes(4).toString('hex')}`;
export const uniqueGroup = () => `${uniqueName('g')}.example.com`;

/** `objectOf({ size: 'integer', tags: { type: 'array', ... } })`: a string stands for `{ type }`. */
export function objectOf(properties: Record<string, string | object>): any {
  const entries = Object.entries(properties).map(([name, schema]) => [
    name,
    typeof schema === 'string' ? { type: schema } : schema,
  ]);
  return { type: 'object', properties: Object.fromEntries(entries) };
}

/** An entry of `spec.versions`, served but not stored, whose `.spec` has the given schema. */
export function testVersion(name: string, spec: object, overrides: object = {}): any {
  return {
    name,
    served: true,
    storage: false,
    schema: { openAPIV3Schema: objectOf({ spec }) },
    ...overrides,
  };
}

interface CrdOptions {
  group?: string;
  kind?: string;
  scope?: 'Namespaced' | 'Cluster';
  /** The schema of `.spec` in a single version, v1. */
  spec?: object;
  /** Several versions, from `testVersion`, in place of `spec`. */
  versions?: object[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** A Widget CRD in a group of its own. Pass `group: old.spec.group` to build its next release. */
export function testCrd({
  group = uniqueGroup(),
  kind = 'Widget',
  scope = 'Namespaced',
  spec = objectOf({ size: 'integer', color: 'string' }),
  versions = [testVersion('v1', spec, { storage: true })],
  ...metadata
}: CrdOptions = {}): any {
  const plural = `${kind.toLowerCase()}s`;
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, ...metadata },
    spec: { group, scope, names: { kind, plural }, versions },
  };
}

/** The version defaults to the CRD's storage version, and the namespace to `default`. */
export interface Place {
  version?: string;
  namespace?: string;
}

const storageVersion = (crd: any): string => crd.spec.versions.find((version: any) => version.storage).name;

export function testObject(crd: any, name: string, spec: unknown = {}, place: Place = {}): any {
  const { version = storageVersion(crd), namespace = 'default' } = place;
  return {
    apiVersion: `${crd.spec.group}/${version}`,
    kind: crd.spec.names.kind,
    metadata: crd.spec.scope === 'Cluster' ? { name } : { name, namespace },
    spec,
  };
}

export const crdPath = (crd: any) => `${CRDS}/${crd.metadata.name}`;

/** The API path of an object, or of the collection when the name is left out. */
export function objectPath(crd: any, name?: string, place: Place = {}): string {
  const { version = storageVersion(crd), namespace = 'default' } = place;
  const scope = crd.spec.scope === 'Cluster' ? '' : `/namespaces/${namespace}`;
  return `/apis/${crd.spec.group}/${version}${scope}/${crd.spec.names.plural}${name ? `/${name}` : ''}`;
}

/** The AdmissionReview of an update, or of a deletion when `next` is null. `overrides` go into its request. */
export function testReview(old: any, next: any, overrides: object = {}): any {
  const api = { group: 'apiextensions.k8s.io', version: 'v1' };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: randomUUID(),
      kind: { ...api, kind: 'CustomResourceDefinition' },
      resource: { ...api, resource: 'customresourcedefinitions' },
      name: old.metadata.name,
      operation: next ? 'UPDATE' : 'DELETE',
      userInfo: { username: 'admin' },
      object: next,
      oldObject: old,
      dryRun: false,
      ...overrides,
    },
  };
}
