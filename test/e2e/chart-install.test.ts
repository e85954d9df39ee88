import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart, READER_ROLE, WEBHOOK_CONFIGURATION } from '../harness/chart.ts';
import { harmfulRelease, installUsedCrd, waitUntilEnforcing, withPatch } from '../harness/chart-traffic.ts';
import {
  crdPath,
  CRDS,
  eventually,
  installCrd,
  objectOf,
  objectPath,
  ok,
  serviceAccount,
  startControlPlane,
  succeed,
  testCrd,
  testReview,
  testVersion,
  updateCrd,
} from '../harness/index.ts';
import { eventsOn } from '../harness/replicas.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const CORE = '/api/v1/namespaces/crd-guard';
const DEPLOYMENT = '/apis/apps/v1/namespaces/crd-guard/deployments/crd-guard';
const DOWN = /failed calling webhook "changes\.crd-guard\.dev"/;

let plane, release, replica, used;

const patchCrd = (crd, patch, { subresource = '', ...options } = {}) =>
  plane.api('PATCH', crdPath(crd) + subresource, patch, options);
const widened = (crd) =>
  testCrd({ group: crd.spec.group, spec: objectOf({ size: 'integer', color: 'string', more: 'string' }) });

/** A CRD that has stored v1 and stores v2. */
async function installTwoVersions() {
  const versions = (storage) =>
    ['v1', 'v2'].map((name) => testVersion(name, objectOf({}), { storage: name === storage }));
  const crd = await installCrd(plane, testCrd({ versions: versions('v1') }));
  await ok(updateCrd(plane, testCrd({ group: crd.spec.group, versions: versions('v2') })));
  return crd;
}
const trim = (crd) =>
  patchCrd(crd, { status: { storedVersions: ['v2'] } }, { subresource: '/status?dryRun=All' });

beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane);
  replica = await release.startReplica();
  used = await installUsedCrd(plane);
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

describe('with the default values', () => {
  test('names the objects of a CRD that was installed after it', async () => {
    const { status, body } = await updateCrd(plane, harmfulRelease(used));
    expect(status).toBe(403);
    expect(body.message).toMatch(/field-removed.*default\/private-name/);
  });

  test('reviews each change once, label-only downgrades included, and no routine status write', async () => {
    const crd = await installCrd(plane, testCrd({ labels: { 'helm.sh/chart': 'widgets-2.0.0' } }));
    const downgrade = await patchCrd(crd, { metadata: { labels: { 'helm.sh/chart': 'widgets-1.0.0' } } });
    expect(downgrade.warnings).toEqual([expect.stringContaining('helm-downgrade')]);
    await ok(updateCrd(plane, widened(crd)));
    await ok(plane.api('DELETE', crdPath(crd)));
    await eventually(() => {
      const operations = replica.decisions(crd.metadata.name).map(({ operation }) => operation);
      expect(operations).toEqual(['UPDATE', 'UPDATE', 'DELETE']);
    });
  });

  test('still judges a CRD that fails open', async () => {
    const crd = await installCrd(plane, testCrd({ group: 'karpenter.sh' }));
    expect((await updateCrd(plane, harmfulRelease(crd))).body.message).toContain('field-removed');
    const label = (value) =>
      ok(patchCrd(used, { metadata: { labels: { 'crd-guard.dev/fail-open': value } } }));
    await label('true');
    expect((await plane.api('DELETE', crdPath(used))).body.message).toMatch(/fail-open.*crd-deleted/s);
    await label(null);
  });

  test('restores a wiped caBundle, path and role', async () => {
    const before = await release.webhooks();
    const wipe = ['caBundle', 'service/path'].map((field) => ({
      op: 'remove',
      path: `/webhooks/1/clientConfig/${field}`,
    }));
    await ok(plane.api('PATCH', WEBHOOK_CONFIGURATION, wipe, withPatch('json')));
    await ok(plane.api('PATCH', READER_ROLE, { rules: null }));
    await eventually(async () => expect(await release.webhooks()).toEqual(before));
    await waitUntilEnforcing(plane, used);
  });

  test('adds watch to a role that has only list, as an earlier release wrote it', async () => {
    const patch = [{ op: 'replace', path: '/rules/0/verbs', value: ['list'] }];
    await ok(plane.api('PATCH', READER_ROLE, patch, withPatch('json')));
    await eventually(async () =>
      expect((await ok(plane.api('GET', READER_ROLE))).rules).toMatchObject([{ verbs: ['list', 'watch'] }]),
    );
  });

  test("the kubelet's probes and the Service find the port that it is told to listen on", async () => {
    const { spec } = await ok(plane.api('GET', DEPLOYMENT));
    const [{ args, ports, startupProbe, readinessProbe, livenessProbe }] = spec.template.spec.containers;
    expect(args).toEqual(expect.arrayContaining(['--host=::', '--port=10250']));
    expect(ports).toMatchObject([{ containerPort: 10250 }]);
    for (const { httpGet } of [startupProbe, readinessProbe, livenessProbe]) {
      expect(httpGet).toMatchObject({ port: ports[0].name, scheme: 'HTTPS' });
      expect((await replica.request(httpGet.path)).status).toBe(200);
    }
    const service = await ok(plane.api('GET', `${CORE}/services/crd-guard`));
    const budget = await ok(
      plane.api('GET', '/apis/policy/v1/namespaces/crd-guard/poddisruptionbudgets/crd-guard'),
    );
    expect(service.spec).toMatchObject({
      selector: spec.selector.matchLabels,
      ports: [{ targetPort: ports[0].name }],
    });
    expect(budget.spec).toMatchObject({ selector: spec.selector, maxUnavailable: 1 });
    expect(spec.replicas).toBe(2);
  });

  test('its pod meets the restricted profile', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await ok(plane.api('PATCH', CORE, { metadata: { labels } }));
    const { spec } = await ok(plane.api('GET', DEPLOYMENT));
    const create = (change) =>
      plane.api('POST', `${CORE}/pods?dryRun=All`, {
        metadata: { name: 'pod' },
        spec: { ...spec.template.spec, ...change },
      });
    await eventually(async () => expect((await create({ hostPID: true })).status).toBe(403));
    expect((await create({})).status).toBe(201);
  });
});

describe("the account's token", () => {
  const asGuard = (method, path, body, options) =>
    plane.api(method, path, body, { token: release.account.token, ...options });
  const list = (apiGroups, resources = ['*']) => ({ rules: [{ apiGroups, resources, verbs: ['list'] }] });
  const owner = { apiVersion: 'v1', kind: 'Namespace', name: 'gone', uid: '1' };

  test('lists custom objects and writes none', async () => {
    expect((await ok(asGuard('GET', objectPath(used)))).items).toHaveLength(1);
    const object = objectPath(used, 'private-name');
    for (const [method, path, body] of [
      ['POST', objectPath(used), {}],
      ['PATCH', object, {}],
      ['PUT', object, {}],
      ['DELETE', object],
      ['DELETE', objectPath(used)],
      ['PATCH', crdPath(used), {}],
      ['DELETE', crdPath(used)],
    ]) {
      expect((await asGuard(method, path, body)).status).toBe(403);
    }
  });

  test('keeps its state and records Events', async () => {
    await plane.api('DELETE', crdPath(used));
    await eventually(async () => {
      for (const path of [`${CORE}/configmaps/crd-guard-history`, '/api/v1/namespaces/default/events']) {
        expect(JSON.stringify(await ok(plane.api('GET', path)))).toContain(used.metadata.name);
      }
    });
  });

  test("counts a repeat on its own Event, and cannot write another's", async () => {
    const events = '/api/v1/namespaces/default/events';
    await eventually(async () => {
      await plane.api('DELETE', crdPath(used));
      return (await eventsOn(plane, used.metadata.name)).some(({ count }) => count > 1);
    });
    const involvedObject = { kind: 'Node', name: 'a' };
    const foreign = { metadata: { name: 'foreign' }, involvedObject, source: { component: 'kubelet' } };
    await ok(plane.api('POST', events, foreign));
    for (const reply of [
      await asGuard('POST', events, { ...foreign, metadata: { name: 'forged' } }),
      await asGuard('PUT', `${events}/foreign`, { ...foreign, source: { component: 'crd-guard' } }),
    ]) {
      expect(reply.body.message).toContain('only its own Events');
    }
  });

  const snapshotSecret = (fields, name = 'crd-guard-snapshot-a') => ({
    metadata: {
      name,
      labels: { 'crd-guard.dev/snapshot': 'a' },
      annotations: { 'kubernetes.io/service-account.name': 'default' },
    },
    type: 'crd-guard.dev/snapshot',
    ...fields,
  });

  test('creates a snapshot', async () => {
    const reply = await asGuard(
      'POST',
      `${CORE}/secrets?dryRun=All`,
      snapshotSecret({ data: { chunk: '' } }),
    );
    expect(reply.status).toBe(201);
  });

  // Each row is refused by RBAC or by the chart's admission policy.
  test.each([
    ['list Secrets', 'GET', '/api/v1/secrets'],
    ['list the Secrets beside it', 'GET', `${CORE}/secrets`],
    ['read its Helm release', 'GET', `${CORE}/secrets/sh.helm.release.v1.crd-guard.v1`],
    ['create a Secret', 'POST', `${CORE}/secrets`, { metadata: { name: 'crd-guard-identity' } }],
    [
      'annotate its Secret',
      'PATCH',
      `${CORE}/secrets/crd-guard-identity`,
      { metadata: { annotations: { a: '' } } },
    ],
    [
      'mint a token',
      'POST',
      `${CORE}/secrets`,
      snapshotSecret({ type: 'kubernetes.io/service-account-token' }),
    ],
    ['create a snapshot under another name', 'POST', `${CORE}/secrets`, snapshotSecret({}, 'registry')],
    ['forge a Helm release', 'POST', `${CORE}/secrets`, snapshotSecret({ data: { release: '' } })],
    ['create a snapshot elsewhere', 'POST', '/api/v1/namespaces/default/secrets', snapshotSecret({})],
    ['read a snapshot', 'GET', `${CORE}/secrets/crd-guard-snapshot-a`],
    ['delete its Helm release', 'DELETE', `${CORE}/secrets/sh.helm.release.v1.crd-guard.v1`],
    ['delete its Secret', 'DELETE', `${CORE}/secrets/crd-guard-identity`],
    ['delete all Secrets', 'DELETE', `${CORE}/secrets`],
    ['ask for a token', 'POST', `${CORE}/serviceaccounts/crd-guard/token`, { spec: {} }],
    ['list ConfigMaps', 'GET', `${CORE}/configmaps`],
    ['create its policy', 'POST', `${CORE}/configmaps`, { metadata: { name: 'crd-guard-config' } }],
    [
      'edit its policy',
      'PUT',
      `${CORE}/configmaps/crd-guard-config`,
      { metadata: { name: 'crd-guard-config' } },
    ],
    ['grant itself Secrets', 'PATCH', READER_ROLE, list([''], ['secrets'])],
    ['grant itself all groups', 'PATCH', READER_ROLE, list(['a.example.com', '*'])],
    ['grant itself apps', 'PATCH', READER_ROLE, list(['apps'])],
    ['grant itself a built-in group', 'PATCH', READER_ROLE, list(['rbac.authorization.k8s.io'])],
    [
      'grant itself a write',
      'PATCH',
      READER_ROLE,
      { rules: [{ ...list(['a.b']).rules[0], verbs: ['list', 'patch'] }] },
    ],
    ['grant itself a URL', 'PATCH', READER_ROLE, { rules: [{ nonResourceURLs: ['*'], verbs: ['list'] }] }],
    ['aggregate roles', 'PATCH', READER_ROLE, { aggregationRule: { clusterRoleSelectors: [{}] } }],
    ['label its role', 'PATCH', READER_ROLE, { metadata: { labels: { 'aggregate-to-view': 'true' } } }],
    ['give its role an owner', 'PATCH', READER_ROLE, { metadata: { ownerReferences: [owner] } }],
    ['edit its other role', 'PATCH', `${RBAC}/clusterroles/crd-guard`, list([''])],
    ['create a role', 'POST', `${RBAC}/clusterroles`, { metadata: { name: 'crd-guard-reader' } }],
    ['edit its binding', 'PATCH', `${RBAC}/clusterrolebindings/crd-guard-reader`, {}],
    ['delete its webhooks', 'DELETE', WEBHOOK_CONFIGURATION],
    ['empty its webhooks', 'PATCH', WEBHOOK_CONFIGURATION, { webhooks: null }],
    [
      'give its webhooks an owner',
      'PATCH',
      WEBHOOK_CONFIGURATION,
      { metadata: { ownerReferences: [owner] } },
    ],
    [
      'lift its limits',
      'DELETE',
      '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/crd-guard',
    ],
  ])('cannot %s', async (_what, method, path, body) => {
    const reply = await asGuard(method, method === 'GET' ? path : `${path}?dryRun=All`, body);
    expect(reply.status).toBe(403);
    expect(reply.body.message).toMatch(/cannot \w+ resource|denied request: crd-guard may/);
  });

  test.each([
    ['rules/0/resources', ['secrets']],
    ['failurePolicy', 'Ignore'],
    ['matchConditions', []],
    ['objectSelector', { matchLabels: { a: 'b' } }],
    ['namespaceSelector', { matchLabels: { a: 'b' } }],
    ['timeoutSeconds', 1],
    ['name', 'other.crd-guard.dev'],
    ['clientConfig', { url: 'https://127.0.0.1:1' }],
    ['clientConfig/service/name', 'other'],
    ['clientConfig/service/namespace', 'default'],
    ['clientConfig/service/port', 1],
    ['clientConfig/service/path', `/validate-helm/${'0'.repeat(64)}`],
  ])("cannot change its webhook's %s", async (field, value) => {
    const patch = [{ op: 'replace', path: `/webhooks/0/${field}`, value }];
    const reply = await asGuard('PATCH', `${WEBHOOK_CONFIGURATION}?dryRun=All`, patch, withPatch('json'));
    expect(reply.body.message).toContain('crd-guard may change only the caBundle');
  });

  test('cannot add a webhook', async () => {
    const value = { ...(await release.webhooks())[0], name: 'more.crd-guard.dev' };
    const patch = [{ op: 'add', path: '/webhooks/-', value }];
    const reply = await asGuard('PATCH', `${WEBHOOK_CONFIGURATION}?dryRun=All`, patch, withPatch('json'));
    expect(reply.body.message).toContain('crd-guard may change only the caBundle');
  });
});

test('a forged review is refused unread, and the path stays out of logs and metrics', async () => {
  const { path } = (await release.webhooks())[0].clientConfig.service;
  const token = path.split('/')[2];
  const review = testReview(used, null);
  const counters = async () => (await replica.request('/metrics')).text.match(/^crd_guard_\w+_total.*/gm);
  const before = await counters();
  const wrong = [
    '/validate',
    '/validate/',
    `/validate/${'0'.repeat(64)}`,
    path.slice(0, -1),
    `/validate?token=${token}`,
  ];
  for (const forged of [...wrong, `/validate/${'%C3%A9'.repeat(64)}`, '/validate-helm']) {
    const { status, text } = await replica.request(forged, review);
    expect([403, 404]).toContain(status);
    expect(text).not.toContain('private-name');
  }
  expect(await counters()).toEqual(before);
  expect(before.join()).toContain('denied');
  const genuine = testReview(used, null, { dryRun: true });
  expect((await replica.request(path, genuine)).text).toContain('private-name');
  await eventually(() => replica.output.stdout.includes(genuine.request.uid));
  const exposed = replica.output.stdout + replica.output.stderr + (await replica.request('/metrics')).text;
  for (const secret of [token, review.request.uid]) expect(exposed).not.toContain(secret);
  expect((await replica.request('/metrics')).text).not.toContain(used.spec.group);
  expect(exposed).toMatch(/^crd_guard_certificate_expiry_timestamp_seconds \d{10}$/m);
});

test('the account has every right that the guard uses', () => {
  expect(replica.output.stdout).not.toMatch(/forbidden: (User|Validating)/);
});

describe('with every replica down', () => {
  let crd, twoVersions;
  beforeAll(async () => {
    twoVersions = await installTwoVersions();
    await release.killAll();
    crd = await installCrd(plane, testCrd());
  });

  test('schema changes, changes of conversion strategy, trims and deletions are refused', async () => {
    const webhook = { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1' } };
    for (const reply of [
      await updateCrd(plane, widened(crd)),
      await patchCrd(crd, { spec: { conversion: { strategy: 'Webhook', webhook } } }),
      await trim(twoVersions),
      await plane.api('DELETE', crdPath(crd)),
      await plane.api('DELETE', `${CRDS}?fieldSelector=metadata.name=${crd.metadata.name}`),
    ]) {
      expect(reply.body.message).toMatch(DOWN);
    }
  });

  test('new CRDs, unchanged ones, metadata and caBundle injection go on', async () => {
    const manifest = testCrd();
    const webhook = { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1' } };
    manifest.spec.conversion = { strategy: 'Webhook', webhook };
    await installCrd(plane, manifest);
    for (const flags of [[], ['--server-side']]) {
      await succeed(plane.kubectl(['apply', '-f', '-', ...flags], { input: JSON.stringify(manifest) }));
    }
    await ok(
      patchCrd(manifest, { metadata: { annotations: { a: 'b' } }, spec: { names: { shortNames: ['w'] } } }),
    );
    const clientConfig = { caBundle: btoa(plane.ca) };
    expect((await patchCrd(manifest, { spec: { conversion: { webhook: { clientConfig } } } })).status).toBe(
      200,
    );
  });

  test('the network and add-on managers can update their schemas, but not delete them', async () => {
    const cilium = await installCrd(plane, testCrd({ group: 'cilium.io' }));
    await ok(updateCrd(plane, widened(cilium)));
    expect((await plane.api('DELETE', crdPath(cilium))).body.message).toMatch(DOWN);
    // Calico's operator keeps this group's CRDs too, and stalls if it cannot.
    const annotations = { 'api-approved.kubernetes.io': 'unapproved' };
    const policies = await installCrd(plane, testCrd({ group: 'policy.networking.k8s.io', annotations }));
    await ok(updateCrd(plane, widened(policies)));
    const headers = { 'impersonate-user': 'eks:addon-manager', 'impersonate-group': 'system:masters' };
    await ok(patchCrd(crd, { spec: widened(crd).spec }, { headers, subresource: '?dryRun=All' }));
  });

  test('one label lets any change of a CRD through, and applying its manifest keeps the label', async () => {
    const names = [crd, twoVersions].map(({ metadata }) => metadata.name);
    await succeed(plane.kubectl(['label', 'crd', ...names, 'crd-guard.dev/fail-open=true']));
    const apply = ['apply', '--server-side', '--force-conflicts', '-f', '-'];
    await succeed(plane.kubectl(apply, { input: JSON.stringify(widened(crd)) }));
    await succeed(plane.kubectl(apply, { input: JSON.stringify(harmfulRelease(crd)) }));
    expect((await trim(twoVersions)).status).toBe(200);
    expect((await plane.api('DELETE', `${crdPath(crd)}?dryRun=All`)).status).toBe(200);
  });

  test('audit mode fails open, and failurePolicy overrides either mode', async () => {
    const remove = async () => (await plane.api('DELETE', `${crdPath(used)}?dryRun=All`)).status;
    for (const [values, status] of [
      [{ mode: 'audit' }, 200],
      [{ mode: 'audit', failurePolicy: 'Fail' }, 500],
      [{ failurePolicy: 'Ignore' }, 200],
    ]) {
      await release.upgrade(values);
      await eventually(async () => expect(await remove()).toBe(status));
    }
  });

  test('a fixed list of groups needs no escalate, and a policy reaches the pods', async () => {
    const policy = { rules: { 'crd-deleted': 'warn' } };
    await release.upgrade({ rbac: { mode: 'fixed', apiGroups: [used.spec.group] }, policy });
    await release.startReplica();
    await waitUntilEnforcing(plane, used);
    const { token } = await serviceAccount(plane, 'crd-guard', 'crd-guard');
    expect((await plane.api('GET', objectPath(crd), undefined, { token })).status).toBe(403);
    expect(JSON.stringify(await ok(plane.api('GET', `${RBAC}/clusterroles/crd-guard`)))).not.toContain(
      'escalate',
    );
    const { warnings } = await plane.api('DELETE', `${crdPath(used)}?dryRun=All`);
    expect(warnings.join()).toContain('crd-deleted');
  });

  test('uninstalling leaves nothing outside its namespace', async () => {
    await release.uninstall();
    expect(await release.leftovers()).toBe('');
    await eventually(() => ok(plane.api('DELETE', crdPath(used))));
  });
});
