import type { ControlPlane } from './control-plane.ts';
import { eventually } from './eventually.ts';
import { uniqueName } from './fixtures.ts';
import { ok } from './http.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** Credentials of a service account that exists, such as one that a chart made. */
export async function serviceAccount(plane: ControlPlane, namespace: string, name: string) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const token: string = (await ok(plane.api('POST', path, { spec: {} }))).status.token;
  return {
    username: `system:serviceaccount:${namespace}:${name}`,
    token,
    kubeconfig: plane.kubeconfigFor(token, namespace),
  };
}

/** Credentials of a new account in `default` that has only these cluster-wide rights. */
export async function limitedUser(plane: ControlPlane, rules: PolicyRule[] = []) {
  const name = uniqueName('user');
  const metadata = { name };
  await ok(plane.api('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata }));
  // Being allowed this URL shows that the authorizer has seen the role and its binding.
  const marker = { nonResourceURLs: [`/${name}`], verbs: ['get'] };
  await ok(plane.api('POST', `${RBAC}/clusterroles`, { metadata, rules: [...rules, marker] }));
  await ok(
    plane.api('POST', `${RBAC}/clusterrolebindings`, {
      metadata,
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
    }),
  );
  const account = await serviceAccount(plane, 'default', name);
  const { token } = account;
  await eventually(async () => (await plane.api('GET', `/${name}`, undefined, { token })).status === 404);
  return account;
}
