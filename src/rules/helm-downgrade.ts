import { marker, owningChart } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { isDowngrade } from '../crd/version-order.ts';
import type { HelmMessage } from './messages/helm.ts';
import type { Rule } from './types.ts';

/** Where products write their own version. Generators' versions, such as controller-gen's, say nothing. */
const PRODUCT_VERSION_KEYS = [
  'app.kubernetes.io/version',
  'operator.prometheus.io/version',
  'gateway.networking.k8s.io/bundle-version',
  'io.cilium.k8s.crd.schema.version',
  'cnrm.cloud.google.com/version',
  'serviceoperator.azure.com/version',
  'pipeline.tekton.dev/release',
  'serving.knative.dev/release',
  'eventing.knative.dev/release',
];

/** What the CRD's own labels say, if its chart or product version goes down. */
export function labelledDowngrade(before: Crd, after: Crd): HelmMessage | undefined {
  const [oldChart, newChart] = [owningChart(before), owningChart(after)];
  if (oldChart && oldChart.name === newChart?.name && isDowngrade(oldChart.version, newChart.version)) {
    return { key: 'chart-downgrade', chart: oldChart.name, from: oldChart.version, to: newChart.version };
  }
  for (const label of PRODUCT_VERSION_KEYS) {
    const [from, to] = [marker(before, label), marker(after, label)];
    if (from && to && isDowngrade(from, to)) return { key: 'product-downgrade', label, from, to };
  }
  return undefined;
}

export const helmDowngrade: Rule = {
  id: 'helm-downgrade',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ before, after }, { hadSchemasBefore, isReturn }) {
    const message = labelledDowngrade(before, after);
    if (message) yield { message };
    // Of a release that goes back the gate warns, once for all its CRDs.
    else if (hadSchemasBefore && !isReturn) yield { message: { key: 'schema-returns' } };
  },
};
