import type { ControlPlane } from './control-plane.ts';
import { eventually } from './eventually.ts';
import { uniqueName } from './fixtures.ts';
import { ok } from './http.ts';

const CONFIGURATIONS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

export interface WebhookOptions {
  /** Also send Helm's release Secrets to `/validate-helm`. */
  helm?: boolean;
  /** Fields to set on each webhook, such as `timeoutSeconds`, `failurePolicy` or `objectSelector`. */
  overrides?: object;
}

const rule = (apiGroup: string, resource: string, operations: string[]) => ({
  apiGroups: [apiGroup],
  apiVersions: ['v1'],
  resources: [resource],
  operations,
});

/** Registers a guard by URL, failing closed, and waits until the API server calls it. */
export async function registerWebhook(
  { api }: ControlPlane,
  guard: { url: string; ca: string },
  { helm = false, overrides }: WebhookOptions = {},
) {
  const name = uniqueName('guard');
  const webhook = (path: string, fields: object) => ({
    name: `${path}.crd-guard.dev`,
    clientConfig: { url: `${guard.url}/${path}`, caBundle: btoa(guard.ca) },
    admissionReviewVersions: ['v1'],
    sideEffects: 'NoneOnDryRun',
    failurePolicy: 'Fail',
    ...fields,
  });
  const webhooks = [
    webhook('validate', {
      rules: [
        rule('apiextensions.k8s.io', 'customresourcedefinitions', ['UPDATE', 'DELETE']),
        rule('apiextensions.k8s.io', 'customresourcedefinitions/status', ['UPDATE']),
      ],
      ...overrides,
    }),
    // A configuration takes effect as a whole. This entry calls a path that the guard does not have,
    // so its 404 shows that the API server reaches the guard, with no decision in the guard's records.
    webhook(name, {
      rules: [rule('', 'configmaps', ['CREATE'])],
      objectSelector: { matchLabels: { probe: name } },
    }),
  ];
  if (helm) {
    const rules = [rule('', 'secrets', ['CREATE', 'UPDATE'])];
    webhooks.push(
      webhook('validate-helm', { rules, objectSelector: { matchLabels: { owner: 'helm' } }, ...overrides }),
    );
  }
  const probe = () =>
    api('POST', '/api/v1/namespaces/default/configmaps?dryRun=All', {
      metadata: { name, labels: { probe: name } },
    });

  await ok(api('POST', CONFIGURATIONS, { metadata: { name }, webhooks }));
  await eventually(async () => {
    const { message = 'no call was made' } = (await probe()).body;
    if (!/could not find the requested resource/.test(message)) {
      throw new Error(`the API server does not reach the guard: ${message}`);
    }
  });
  return {
    name,
    /** Deletes the registration and waits until the API server has let go of it. */
    remove: async () => {
      await ok(api('DELETE', `${CONFIGURATIONS}/${name}`));
      await eventually(() => ok(probe()));
    },
  };
}
