// What the deploy tools deploy: a chart with CRDs and a ConfigMap that stands for its operator.
import { waitUntilEnforcing } from '../harness/chart-traffic.ts';
import { type ControlPlane, createObject, crdPath, ok, waitUntilServed } from '../harness/index.ts';

/** Gives the CRD an object that uses `.spec.color`, and waits until the guard protects it. */
export async function populate(plane: ControlPlane, crd: any) {
  await waitUntilServed(plane, crd);
  await createObject(plane, crd, 'cart', { size: 1, color: 'red' });
  await waitUntilEnforcing(plane, crd);
}

export async function liveFields({ api }: ControlPlane, crd: any): Promise<string[]> {
  const { spec } = await ok(api('GET', crdPath(crd)));
  return Object.keys(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).sort();
}

/** The version of the chart that is applied, or `undefined` when the release is gone. */
export async function operatorVersion({ api }: ControlPlane, namespace: string, release: string) {
  const reply = await api('GET', `/api/v1/namespaces/${namespace}/configmaps/${release}-shop`);
  return reply.status === 404 ? undefined : (await ok(reply)).data.version;
}
