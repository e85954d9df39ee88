import { marker, owningChart } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { isDowngrade } from '../crd/version-order.ts';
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

export function hasVersionLabel(crd: Crd): boolean {
  return owningChart(crd) !== undefined || PRODUCT_VERSION_KEYS.some((key) => marker(crd, key));
}

export const helmDowngrade: Rule = {
  id: 'helm-downgrade',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ before, after }, { hadSchemasBefore }) {
    const [oldChart, newChart] = [owningChart(before), owningChart(after)];
    if (oldChart && oldChart.name === newChart?.name && isDowngrade(oldChart.version, newChart.version)) {
      yield {
        message: {
          key: 'chart-downgrade',
          chart: oldChart.name,
          from: oldChart.version,
          to: newChart.version,
        },
      };
      return;
    }
    for (const key of PRODUCT_VERSION_KEYS) {
      const [old, next] = [marker(before, key), marker(after, key)];
      if (old && next && isDowngrade(old, next)) {
        yield { message: { key: 'product-downgrade', label: key, from: old, to: next } };
        return;
      }
    }
    if (hadSchemasBefore && !hasVersionLabel(after)) {
      yield { message: { key: 'schema-returns' } };
    }
  },
};
