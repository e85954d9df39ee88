import type { Crd, ObjectMeta } from '../crd/types.ts';

export const CRDS_PATH = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

export const WEBHOOK_CONFIGURATIONS_PATH =
  '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

const escape = encodeURIComponent;

export function crdPath(name: string): string {
  return `${CRDS_PATH}/${escape(name)}`;
}

/** The collection of a CRD's objects, in one namespace or in all. */
export function collectionPath({ spec }: Crd, version: string, namespace?: string): string {
  const scope = namespace ? `/namespaces/${escape(namespace)}` : '';
  return `/apis/${escape(spec.group)}/${escape(version)}${scope}/${escape(spec.names.plural)}`;
}

export function objectPath(crd: Crd, version: string, { namespace, name }: ObjectMeta): string {
  return `${collectionPath(crd, version, namespace)}/${escape(name)}`;
}

/** A namespaced collection of the core group, such as `configmaps`, or one member of it. */
export function corePath(namespace: string, resource: string, name?: string): string {
  return `/api/v1/namespaces/${escape(namespace)}/${resource}${name ? `/${escape(name)}` : ''}`;
}
