import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  crdPath,
  freePort,
  installCrd,
  limitedUser,
  objectOf,
  ok,
  registerWebhook,
  startControlPlane,
  startGuard,
  succeed,
  testCrd,
  testObject,
  updateCrd,
  type ControlPlane,
  type Guard,
} from '../harness/index.ts';
import { crdReleases, onlyIf, webhookConversion, writeFiles, yaml } from '../helm/charts.ts';
import { helmUser, tokenIn } from '../helm/user.ts';

const READ_CRDS = { apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['get'] };

let plane: ControlPlane;
let guard: Guard;
let user: ReturnType<typeof helmUser>;
const { older, newer } = crdReleases();
const fileOf = (content: object | string) => join(writeFiles(plane.dir, { 'a.yaml': content }), 'a.yaml');

beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard, { overrides: { timeoutSeconds: 30 } });
  user = helmUser(plane, 4);
  await user.populate(await installCrd(plane, newer));
});
afterAll(() => Promise.all([guard?.stop(), plane?.stop()]));

describe.concurrent('files', () => {
  test('each CRD is listed in every format, and nothing is changed', async () => {
    const absent = crdReleases('Alert').newer;
    const input = yaml([older, absent]);
    const text = await user.cli(['check', '-'], { input });
    expect(text.code).toBe(1);
    expect(text.stdout).toMatch(/^alerts\S+ +create +-\nwidgets\S+ +update +field manager/m);
    expect(text.stdout).toMatch(/deny {2}field-removed v1 \.spec\.color.*default\/cart/);
    expect(text.stdout).not.toContain('\x1b');
    const markdown = await user.cli(['check', '-', '-o', 'markdown'], { input });
    expect(markdown.stdout).toContain(`| \`${absent.metadata.name}\` | create |`);
    expect((await plane.api('GET', crdPath(absent))).status).toBe(404);
  });

  test('its token is the one that the webhook asks for', async () => {
    const { crds } = await user.report('check', fileOf({ ...older, status: { storedVersions: ['v0'] } }));
    const denial = await updateCrd(plane, older, { dryRun: true });
    expect(denial.status).toBe(403);
    // The two may fall in different half hours, so the token is tried and not compared.
    const [key, token] = tokenIn(crds[0].allow).split('=');
    const allowed = { ...older, metadata: { ...older.metadata, annotations: { [key!]: token } } };
    expect((await updateCrd(plane, allowed, { dryRun: true })).status).toBe(200);
  });

  test('no token is offered for what the API server itself refuses', async () => {
    const renamed = structuredClone(newer);
    renamed.spec.versions[0].name = 'v2';
    const { rules, crds } = await user.report('check', fileOf(renamed));
    expect(rules).toContain('deny stored-version-removed');
    expect(crds[0].allow).toBeUndefined();
  });

  test("a CRD's release is pointed out, and so is a manifest that names another", async () => {
    const crd = crdReleases().newer;
    const chart = user.chart('1.0.0', { 'templates/crd.yaml': crd });
    await user.install(chart);
    expect((await user.report('check', chart)).stderr).toContain(`--release ${user.release} -n default`);
    const annotations = { 'meta.helm.sh/release-name': 'heir', 'meta.helm.sh/release-namespace': 'default' };
    const claimed = fileOf({ ...crd, metadata: { ...crd.metadata, annotations } });
    expect((await user.report('check', claimed)).rules).toEqual(['warn owner-changed']);
  });

  test('what the API server drops or fills in is no change', async () => {
    const verbose = {
      ...objectOf({
        a: {
          type: 'string',
          description: '',
          nullable: false,
          enum: [],
          default: '',
          minLength: 0,
          readOnly: true,
        },
        default: { type: 'object', properties: {}, required: [], 'x-kubernetes-embedded-resource': false },
        c: { type: 'array', items: { type: 'integer', default: null }, uniqueItems: false },
      }),
      'x-kubernetes-validations': [{ rule: 'true', message: '' }],
    };
    const crd = testCrd({ spec: verbose });
    Object.assign(crd.spec, { preserveUnknownFields: false, conversion: await webhookConversion() });
    crd.spec.names.shortNames = [];
    Object.assign(crd.spec.versions[0], {
      deprecated: false,
      subresources: { status: {} },
      additionalPrinterColumns: [{ name: 'A', type: 'string', jsonPath: '.spec.a', priority: 0 }],
    });
    await installCrd(plane, crd);
    expect(await user.report('check', fileOf(crd))).toMatchObject({
      code: 0,
      changes: ['unchanged'],
      rules: [],
    });
  });

  test('an exception for a user applies to the caller', async () => {
    const reader = await limitedUser(plane, [READ_CRDS]);
    const policy = fileOf({ exceptions: [{ user: reader.username, action: 'warn', reason: 'migration' }] });
    const args = ['check', fileOf(older), '--policy', policy];
    expect(await user.report(...args)).toMatchObject({ code: 1 });
    const asReader = await user.report(...args, '--kubeconfig', reader.kubeconfig);
    expect(asReader).toMatchObject({ code: 0, rules: ['warn field-removed'] });
    expect(asReader.findings[0].message).toContain('could not look');
  });

  test('what stops it from running is exit status 2, with the next step', async () => {
    const { kubeconfig: noRights } = await limitedUser(plane);
    const elsewhere = `https://127.0.0.1:${await freePort()}`;
    const unreachable = fileOf(readFileSync(plane.kubeconfig, 'utf8').replace(plane.url, elsewhere));
    const cases: [string[], RegExp][] = [
      [[fileOf(older), '--kubeconfig', noRights], /no permission to read CRDs[^]*Ask for get/],
      [[fileOf(older), '--kubeconfig', unreachable], /cannot reach the cluster.*--context/],
      [['./missing/crds'], /missing\/crds: cannot be read/],
      [['config/missing'], /config\/missing: no such file or folder/],
      [[fileOf(older), '--set', 'a=b'], /is not a chart/],
      [[user.chart('1.0.0', {})], /renders no CustomResourceDefinition/],
    ];
    for (const [args, message] of cases) {
      expect(await user.cli(['check', ...args])).toEqual({
        code: 2,
        stdout: '',
        stderr: expect.stringMatching(message),
      });
    }
  });
});

describe.concurrent.each([3, 4] as const)('charts, with Helm %i', (major) => {
  test("a repository's chart with subcharts, by version", async ({ onTestFinished }) => {
    const user = helmUser(plane, major);
    const disabled = crdReleases('Disabled').newer;
    const subchart = (name: string, crd: object) => ({
      [`charts/${name}/Chart.yaml`]: { apiVersion: 'v2', name, version: '1.0.0' },
      [`charts/${name}/crds/crd.yaml`]: `---\n# Source: other/templates/crd.yaml\n${yaml(crd)}`,
    });
    const dependencies = ['db', 'cache'].map((name) => ({
      name,
      version: '1.0.0',
      condition: `${name}.enabled`,
    }));
    const chart = user.chart(
      '1.2.0',
      { ...subchart('db', older), ...subchart('cache', disabled) },
      { dependencies },
    );
    const repository = writeFiles(plane.dir, {});
    await succeed(user.helm('package', chart, '-d', repository));
    await succeed(user.helm('repo', 'index', repository));
    const server = createServer(({ url }, reply) =>
      reply.end(readFileSync(join(repository, basename(url!)))),
    );
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

    const check = await user.report(
      'check',
      'shop',
      '--repo',
      url,
      '--version',
      '1.2.0',
      '--set',
      'cache.enabled=false',
    );
    expect(check).toMatchObject({
      code: 1,
      changes: ['leave stale'],
      rules: ['deny field-removed', 'warn crd-stale'],
    });
    expect(check.findings[1].advice).toContain(`crd-guard apply shop --repo=${url} --version=1.2.0`);
    expect((await user.report('check', join(repository, 'shop-1.2.0.tgz'))).crds).toHaveLength(2);
  });

  test('values are reused as an upgrade reuses them', async () => {
    const user = helmUser(plane, major);
    const template = onlyIf('.Values.crds', crdReleases().newer);
    const chart = user.chart('1.0.0', { 'templates/crd.yaml': template });
    await user.install(chart, '--set', 'crds=true');
    const check = ['check', chart, '--release', user.release];
    expect((await user.report(...check)).changes).toEqual(['unchanged']);
    expect((await user.report(...check, '--set', 'other=1')).changes).toEqual(['delete']);
    expect((await user.report(...check, '--set', 'other=1', '--reuse-values')).changes).toEqual([
      'unchanged',
    ]);
    const env = { HELM_KUBECONTEXT: 'another-cluster' };
    const piped = await user.cli([...check, '-f', '-'], { input: 'crds: true', env });
    expect(piped.stdout).toContain('unchanged');
  });

  test('an unused CRD that moves to crds/ would go missing', async () => {
    const user = helmUser(plane, major);
    const crd = crdReleases().newer;
    await user.install(user.chart('1.0.0', { 'templates/crd.yaml': crd }));
    const check = await user.report(
      'check',
      user.chart('2.0.0', { 'crds/crd.yaml': crd }),
      '--release',
      user.release,
    );
    expect(check).toMatchObject({ code: 0, changes: ['delete'], rules: ['warn crd-stale'] });
  });

  test('a chart with objects of kinds that the cluster lacks so far', async () => {
    const user = helmUser(plane, major);
    const [own, conditional] = [crdReleases('Alert').newer, crdReleases('Bucket').newer];
    const chart = user.chart('1.0.0', {
      'crds/crd.yaml': own,
      'templates/object.yaml': testObject(own, 'first'),
      'templates/crds/crd.yaml': onlyIf(
        `.Capabilities.APIVersions.Has "${newer.spec.group}/v1/Widget"`,
        conditional,
      ),
    });
    expect(await user.report('apply', chart, '--release', user.release)).toMatchObject({
      code: 0,
      crds: [{ change: 'create' }, { change: 'create', note: 'left to Helm' }],
    });
    await user.install(chart);

    const unknown = crdReleases('Unknown').newer;
    const lower = user.chart('0.9.0', {
      'crds/crd.yaml': unknown,
      'templates/object.yaml': testObject(unknown, 'first'),
    });
    expect((await user.report('check', lower, '--release', user.release)).rules).toContain(
      'warn helm-downgrade',
    );
    expect(await user.report('apply', lower, '--release', user.release)).toMatchObject({
      outcome: 'Applied 1 CRD.',
    });
    await succeed(user.upgrade(lower));
  });

  test('conversion that Helm did not set stays, and conversion that it did set goes', async () => {
    const user = helmUser(plane, major);
    const [injected, templated] = [crdReleases('Alert'), crdReleases('Bucket')];
    const conversion = await webhookConversion();
    const converting = { ...templated.older, spec: { ...templated.older.spec, conversion } };
    await user.install(user.chart('1.0.0', { 'templates/all.yaml': [injected.older, converting] }));
    await ok(
      plane.api('PATCH', `${crdPath(injected.older)}?fieldManager=injector`, { spec: { conversion } }),
    );
    const next = user.chart('2.0.0', { 'templates/all.yaml': [injected.newer, templated.newer] });

    const { findings } = await user.report('check', next, '--release', user.release);
    expect(findings).toMatchObject([{ rule: 'conversion-changed', crd: templated.newer.metadata.name }]);
    await succeed(user.upgrade(next));
    expect((await user.liveCrd(injected.newer)).spec.conversion.strategy).toBe('Webhook');
    expect((await user.liveCrd(templated.newer)).spec.conversion.strategy).toBe('None');
  });
});
