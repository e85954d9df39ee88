import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  crdPath,
  installCrd,
  limitedUser,
  objectOf,
  ok,
  registerWebhook,
  startControlPlane,
  startGuard,
  succeed,
  testCrd,
  type ControlPlane,
  type Guard,
} from '../harness/index.ts';
import { crdReleases, webhookConversion, writeFiles, yaml } from '../helm/charts.ts';
import { helmUser, tokenIn } from '../helm/user.ts';

let plane: ControlPlane;
let guard: Guard;
let user: ReturnType<typeof helmUser>;
beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard, { overrides: { timeoutSeconds: 30 } });
  user = helmUser(plane, 3);
});
afterAll(() => Promise.all([guard?.stop(), plane?.stop()]));

const folderOf = (...crds: object[]) => writeFiles(plane.dir, { 'crds.yaml': crds });
const exists = async (crd: any) => (await plane.api('GET', crdPath(crd))).status === 200;
const withSpec = (crd: any, spec: object) => ({ ...crd, spec: { ...crd.spec, ...spec } });

describe.concurrent('apply', () => {
  test('installs a CRD too large for client-side apply, waits for it, and then has nothing to do', async () => {
    const crd = testCrd({
      spec: objectOf({ size: { type: 'integer', description: 'long '.repeat(80_000) } }),
    });
    const folder = folderOf({ ...crd, status: { storedVersions: [] } });
    expect(await user.report('apply', folder, '--dry-run')).toMatchObject({ code: 0, changes: ['create'] });
    expect(await exists(crd)).toBe(false);
    expect(await user.report('apply', folder)).toMatchObject({ code: 0, outcome: 'Applied 1 CRD.' });
    const { metadata, status } = await user.liveCrd(crd);
    expect(status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Established', status: 'True' }),
    );
    expect(await user.report('apply', folder)).toMatchObject({ code: 0, changes: ['unchanged'] });
    expect((await user.liveCrd(crd)).metadata.resourceVersion).toBe(metadata.resourceVersion);
  });

  test('changes nothing while one CRD is denied, by its own check or by the webhook', async () => {
    const { older, newer } = crdReleases();
    const expectIntact = await user.populate(await installCrd(plane, newer));
    const harmless = crdReleases('Alert').newer;
    const folder = folderOf(harmless, older);
    const denied = await user.report('apply', folder);
    expect(denied).toMatchObject({ code: 1, rules: ['deny field-removed'] });
    const lax = `${writeFiles(plane.dir, { 'lax.yaml': { rules: { 'field-removed': 'off' } } })}/lax.yaml`;
    const refused = await user.report('apply', folder, '--policy', lax);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('field-removed') });
    expect(await exists(harmless)).toBe(false);
    await expectIntact();

    await user.annotate(older, tokenIn(denied.crds[1].allow));
    expect(await user.report('apply', folder)).toMatchObject({ code: 0, outcome: 'Applied 2 CRDs.' });
  });

  test('changes nothing when the API server refuses one CRD, or the user', async () => {
    const valid = crdReleases('Alert').newer;
    const invalid = testCrd({ spec: objectOf({ size: { type: 'integer', default: 'big' } }) });
    const reader = await limitedUser(plane, [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]);
    expect(await user.cli(['apply', folderOf(valid, invalid)])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/widgets.*is invalid[^]*Nothing was changed/),
    });
    expect(await user.cli(['apply', folderOf(valid), '--kubeconfig', reader.kubeconfig])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Ask for create and patch'),
    });
    expect(await exists(valid)).toBe(false);
  });

  test.for([3, 4] as const)(
    "takes fields over from Helm %i and leaves the release's ownership",
    async (major) => {
      const user = helmUser(plane, major);
      const { older, newer } = crdReleases();
      const named = withSpec(older, { names: { ...older.spec.names, shortNames: ['wd'] } });
      await user.install(user.chart('1.0.0', { 'templates/crd.yaml': named }));
      const labels = { 'app.kubernetes.io/managed-by': 'kustomize', tier: 'core' };
      const folder = folderOf({ ...newer, metadata: { ...newer.metadata, labels } });
      expect(await user.report('apply', folder)).toMatchObject({ code: 0, rules: ['warn name-removed'] });
      const { metadata, spec } = await user.liveCrd(newer);
      expect(spec.versions).toMatchObject(newer.spec.versions);
      expect(spec.names.shortNames).toBeUndefined();
      expect(metadata.labels).toEqual({ 'app.kubernetes.io/managed-by': 'Helm', tier: 'core' });
      expect(metadata.annotations['meta.helm.sh/release-name']).toBe(user.release);
      expect((await user.report('apply', folder)).changes).toEqual(['unchanged']);
      await succeed(user.upgrade(user.chart('2.0.0', { 'templates/crd.yaml': newer })));
    },
  );

  test("keeps an injected CA, and removes kubectl's conversion when the manifest has none", async () => {
    const { older, newer } = crdReleases();
    const conversion = await webhookConversion({ caBundle: 'Cg==' });
    await succeed(plane.kubectl(['apply', '-f', '-'], { input: yaml(withSpec(older, { conversion })) }));
    const caBundle = btoa(plane.ca);
    const injection = { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } };
    await ok(plane.api('PATCH', `${crdPath(older)}?fieldManager=injector`, injection));

    expect(await user.report('apply', folderOf(withSpec(newer, { conversion })))).toMatchObject({
      code: 0,
      rules: [],
    });
    expect((await user.liveCrd(newer)).spec).toMatchObject(injection.spec);
    expect(await user.report('apply', folderOf(newer))).toMatchObject({
      code: 0,
      rules: ['warn conversion-changed'],
    });
    expect((await user.liveCrd(newer)).spec.conversion).toEqual({ strategy: 'None' });
  });

  test('takes over from whichever tool created the CRD, and keeps the CA that it set', async () => {
    const { older, newer } = crdReleases();
    const conversion = await webhookConversion();
    const caBundle = btoa(plane.ca);
    const created = withSpec(older, {
      names: { ...older.spec.names, shortNames: ['made'] },
      conversion: await webhookConversion({ ...conversion.webhook.clientConfig, caBundle }),
    });
    await succeed(plane.kubectl(['create', '-f', '-'], { input: yaml(created) }));
    const folder = folderOf(withSpec(newer, { conversion }));
    expect(await user.report('apply', folder)).toMatchObject({ code: 0, rules: ['warn name-removed'] });
    const { spec } = await user.liveCrd(newer);
    expect(spec.names.shortNames).toBeUndefined();
    expect(spec.conversion.webhook.clientConfig.caBundle).toBe(caBundle);
    expect((await user.report('apply', folder)).changes).toEqual(['unchanged']);
  });

  test('never deletes what a release drops', async () => {
    const { newer } = crdReleases();
    await user.install(user.chart('1.0.0', { 'templates/crd.yaml': newer }));
    const { code, crds } = await user.report('apply', user.chart('2.0.0', {}), '--release', user.release);
    expect({ code, crds }).toMatchObject({ code: 0, crds: [{ change: 'delete', note: 'left to Helm' }] });
    expect((await user.liveCrd(newer)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('says why a CRD is not established', async () => {
    const { spec } = await installCrd(plane, testCrd());
    const rival = testCrd({ group: spec.group, kind: 'Gadget' });
    rival.spec.names.shortNames = ['widgets'];
    const { code, stderr } = await user.cli(['apply', folderOf(rival), '--timeout', '5s']);
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining('is applied but not established'),
    });
  });
});
