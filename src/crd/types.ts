import type { Schema } from '../schema/types.ts';

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  managedFields?: ManagedFieldsEntry[];
}

/** Any object of the cluster, usually a custom resource. */
export interface KubeObject {
  metadata: ObjectMeta;
  [field: string]: unknown;
}

/** Who sends a request. */
export interface User {
  username?: string;
  groups?: string[];
}

export interface CrdVersion {
  name: string;
  served?: boolean;
  storage?: boolean;
  deprecated?: boolean;
  schema?: { openAPIV3Schema?: Schema };
  subresources?: {
    status?: object;
    scale?: { specReplicasPath?: string; statusReplicasPath?: string; labelSelectorPath?: string };
  };
  selectableFields?: { jsonPath: string }[];
}

export interface Conversion {
  strategy?: string;
  webhook?: {
    conversionReviewVersions?: string[];
    clientConfig?: {
      url?: string;
      caBundle?: string;
      service?: { namespace?: string; name?: string; path?: string; port?: number };
    };
  };
}

/** An `apiextensions.k8s.io/v1` CustomResourceDefinition, as raw JSON. */
export interface Crd {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
  spec: {
    group: string;
    scope?: string;
    names: { plural: string; kind: string; shortNames?: string[]; categories?: string[] };
    versions: CrdVersion[];
    conversion?: Conversion;
    preserveUnknownFields?: boolean;
  };
  status?: {
    storedVersions?: string[] | null;
    conditions?: { type: string; status: string; message?: string }[] | null;
  };
}
