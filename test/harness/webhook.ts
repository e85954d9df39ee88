import type { ControlPlane } from './control-plane.ts';
import { eventually } from './eventually.ts';
import { uniqueName } from './fixtures.ts';
import { ok } from './http.ts';

export interface WebhookOptions {
  /** Also send Helm's release Secrets to `/validate-helm`. */
  helm?: boolean;
  /** Fields to set on each webhook, such as `timeoutSeconds`, `failurePolicy` or `objectSelector`. */
  overrides?: object;
}

/** An entry of a webhook's `rules`. */
export const webhookRule = (apiGroup: string, resource: string, operations: string[]) => ({
  apiGroups: [apiGroup],
  apiVersions: ['*'],
  resources: [resource],
  operations,
});

/** Registers a guard by URL, failing closed, and waits until the API server calls it. */
export function registerWebhook(
  plane: ControlPlane,
  guard: { url: string; ca: string },
  { helm = false, overrides }: WebhookOptions = {},
) {
  const validate = {
    rules: [
      webhookRule('apiextensions.k8s.io', 'customresourcedefinitions', ['UPDATE', 'DELETE']),
      webhookRule('apiextensions.k8s.io', 'customresourcedefinitions/status', ['UPDATE']),
    ],
    ...overrides,
  };
  const validateHelm = {
    rules: [webhookRule('', 'secrets', ['CREATE', 'UPDATE'])],
    objectSelector: { matchLabels: { owner: 'helm' } },
    ...overrides,
  };
  return registerWebhooks(plane, guard, { validate, ...(helm && { 'validate-helm': validateHelm }) });
}

/** Registers a server's webhooks, by their paths, and waits until the API server calls it. */
export async function registerWebhooks(
  { api }: ControlPlane,
  server: { url: string; ca: string },
  byPath: Record<string, object>,
  kind: 'validating' | 'mutating' = 'validating',
) {
  const configurations = `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations`;
  const name = uniqueName('guard');
  // A configuration takes effect as a whole. This entry calls a path that the server does not have,
  // so its 404 shows that the API server reaches it, with no decision in the guard's records.
  const marker = {
    rules: [webhookRule('', 'configmaps', ['CREATE'])],
    objectSelector: { matchLabels: { probe: name } },
  };
  const webhooks = Object.entries({ ...byPath, [name]: marker }).map(([path, fields]) => ({
    name: `${path}.crd-guard.dev`,
    clientConfig: { url: `${server.url}/${path}`, caBundle: btoa(server.ca) },
    admissionReviewVersions: ['v1'],
    sideEffects: 'NoneOnDryRun',
    failurePolicy: 'Fail',
    ...fields,
  }));
  const probe = () =>
    api('POST', '/api/v1/namespaces/default/configmaps?dryRun=All', {
      metadata: { name, labels: { probe: name } },
    });

  await ok(api('POST', configurations, { metadata: { name }, webhooks }));
  await eventually(async () => {
    const { message = 'no call was made' } = (await probe()).body;
    if (!/could not find the requested resource/.test(message)) {
      throw new Error(`the API server does not reach the webhook: ${message}`);
    }
  });
  return {
    name,
    /** Deletes the registration and waits until the API server has let go of it. */
    remove: async () => {
      await ok(api('DELETE', `${configurations}/${name}`));
      await eventually(() => ok(probe()));
    },
  };
}
