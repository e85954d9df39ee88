import { objectOf, testCrd } from '../../harness/fixtures.ts';

export const RELEASE = { namespace: 'apps', name: 'shop' };
export const HELM_LABELS = { 'app.kubernetes.io/managed-by': 'Helm' };
export const HELM_ANNOTATIONS = {
  'meta.helm.sh/release-name': 'shop',
  'meta.helm.sh/release-namespace': 'apps',
};

export const webhookAt = (clientConfig: object) => ({
  strategy: 'Webhook',
  webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1', ...clientConfig } },
});

/** A manifest of widgets.example.com with integer fields. `spec` holds further fields of the CRD's spec. */
export function manifest({ fields = ['size'], spec = {}, ...metadata }: any = {}) {
  const properties = Object.fromEntries(fields.map((field) => [field, 'integer']));
  const crd = testCrd({ group: 'example.com', spec: objectOf(properties), ...metadata });
  return { ...crd, spec: { ...crd.spec, ...spec } };
}

/** An entry of managedFields that owns these paths, whose parts are divided by spaces. */
export function owner(manager: string, operation: 'Apply' | 'Update', ...paths: string[]) {
  const fieldsV1 = {};
  for (const path of paths) path.split(' ').reduce((set, part) => (set[`f:${part}`] ??= {}), fieldsV1);
  return { manager, operation, fieldsV1 };
}

/** `manifest(options)` as the cluster holds it. */
export function live(options: any = {}, ...managedFields: object[]) {
  const { metadata, spec, ...rest } = manifest(options);
  const names = { singular: 'widget', listKind: 'WidgetList', ...spec.names };
  return {
    ...rest,
    metadata: { ...metadata, uid: 'uid', managedFields },
    spec: { conversion: { strategy: 'None' }, ...spec, names },
    status: { storedVersions: ['v1'] },
  };
}

/** The same, as a CRD of RELEASE. */
export function released({ labels, annotations, ...options }: any = {}, ...managedFields: object[]) {
  const marks = {
    labels: { ...HELM_LABELS, ...labels },
    annotations: { ...HELM_ANNOTATIONS, ...annotations },
  };
  return live({ ...options, ...marks }, ...managedFields);
}
