// One story, in order: each test starts where the one before it ended.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { recipesUnder } from '../deploy/recipes.ts';
import { liveFields, operatorVersion, populate } from '../deploy/shop.ts';
import { serveCharts, tofuShell } from '../deploy/tofu.ts';
import { runPods } from '../harness/chart.ts';
import {
  crdPath,
  eventually,
  freePort,
  limitedUser,
  objectPath,
  ok,
  startControlPlane,
  succeed,
  whyUnavailable,
} from '../harness/index.ts';
import { crdReleases, writeChart } from '../helm/charts.ts';

const [configuration] = recipesUnder('Terraform and OpenTofu');
const [showRefusal, keepObjects, tearDown] = recipesUnder('Destroying');

const inCrds = crdReleases();
const inTemplates = crdReleases();

const VARIABLES = `
variable "host" {}
variable "ca" {}
variable "token" { sensitive = true }
variable "repository" {}
variable "chart_version" { default = "1.0.0" }
variable "values" { default = "licence: paid" }
`;

// With no kubelet no Deployment gets ready, and only root may listen on the Service's usual port.
const overrides = (port) => `
resource "helm_release" "crd_guard" {
  wait   = false
  values = [jsonencode({ fullnameOverride = "warden", service = { port = ${port} } })]
}
`;

const problem = await whyUnavailable(['tofu']);
if (problem) console.error(`Left out: the tests with OpenTofu. ${problem}`);

describe.skipIf(problem)("OpenTofu's Helm provider", () => {
  let plane, shell, token, pods;
  const chart = (version, plain, templated) =>
    writeChart(plane.dir, {
      version,
      files: {
        'crds/widgets.yaml': plain,
        'templates/widgets.yaml': templated,
        'templates/needs-values.yaml': '{{ $_ := required "a licence is needed" .Values.licence }}',
      },
    });
  const apply = (version) => shell('tofu apply', { TF_VAR_chart_version: version });
  const onCluster = (script) => shell(script, { KUBECONFIG: plane.kubeconfig });
  const state = async () => ({
    operator: await operatorVersion(plane, 'shop', 'shop'),
    inCrds: (await liveFields(plane, inCrds.newer)).join(),
    inTemplates: (await liveFields(plane, inTemplates.newer)).join(),
  });
  const INTACT = { operator: '1.0.0', inCrds: 'color,size', inTemplates: 'color,size' };

  /** Returns the command that the denial prints. */
  async function denied(version, by) {
    const { code, stdout, stderr } = await apply(version);
    expect(code).toBe(1);
    expect(stdout + stderr).not.toContain(token);
    // OpenTofu wraps the lines of an error.
    const text = stderr.replaceAll(/\s+/g, ' ');
    expect(text).toMatch(/field-removed v1 \.spec\.color.*default\/cart/);
    expect(text).toContain(by);
    return /kubectl annotate .*? --overwrite/.exec(text)[0];
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    ({ token } = await limitedUser(plane, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]));
    const repository = await serveCharts(plane, [
      chart('1.0.0', inCrds.newer, inTemplates.newer),
      chart('2.0.0', inCrds.older, inTemplates.newer),
      chart('3.0.0', inCrds.newer, inTemplates.older),
    ]);
    shell = await tofuShell(plane, {
      'main.tf': configuration,
      'variables.tf': VARIABLES,
      'override.tf': overrides(await freePort()),
      'terraform.tfvars.json': JSON.stringify({ host: plane.url, ca: plane.ca, token, repository }),
    });
  });
  afterAll(() => plane?.stop());

  test("installs on the provider's cluster, not kubectl's, and then sees no drift", async () => {
    await succeed(apply('1.0.0'));
    pods = await runPods(plane, { name: 'warden' });
    plane.onStop(pods.stop);
    await pods.startReplica();
    await Promise.all([inCrds, inTemplates].map(({ newer }) => populate(plane, newer)));
    expect(await state()).toEqual(INTACT);
    await succeed(shell('tofu plan -detailed-exitcode'));
  });

  test('without the step before it, the gate stops a harmful release whole', async () => {
    const noStep =
      'resource "terraform_data" "shop_crds" {\n provisioner "local-exec" { command = "true" }\n}';
    await succeed(shell(`echo '${noStep}' > step_override.tf`));
    await denied('3.0.0', 'releases.crd-guard.dev');
    await succeed(shell('rm step_override.tf'));
    expect(await state()).toEqual(INTACT);
  });

  test.each([
    ['crds/', '2.0.0', { inCrds: 'size' }],
    ['templates/', '3.0.0', { inTemplates: 'size' }],
  ])(
    'a loss in %s changes nothing, goes ahead by the printed command, and rolls back',
    async (_, version, loss) => {
      const wayOut = await denied(version, 'local-exec provisioner error');
      expect(await state()).toEqual(INTACT);

      await succeed(onCluster(wayOut));
      await succeed(apply(version));
      expect(await state()).toEqual({ ...INTACT, operator: version, ...loss });

      await succeed(apply('1.0.0'));
      expect(await state()).toEqual(INTACT);
      for (const { newer } of [inCrds, inTemplates]) {
        await eventually(async () =>
          expect((await ok(plane.api('GET', objectPath(newer, 'cart')))).spec.color).toBe('red'),
        );
      }
    },
  );

  test('a refused destroy keeps the objects, and the recipe names the CRD and ends the release', async () => {
    const { code, stderr } = await shell('tofu destroy -target=helm_release.shop');
    expect({ code, stderr }).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('failed to delete release'),
    });
    expect(await state()).toEqual({ ...INTACT, operator: undefined });
    await eventually(async () => {
      const { stdout } = await succeed(onCluster(showRefusal));
      expect(stdout).toMatch(new RegExp(`${inTemplates.newer.metadata.name}[^]*crd-deleted`));
    });

    await succeed(onCluster(keepObjects));
    expect((await shell('tofu state list')).stdout).not.toContain('helm_release.shop');
    expect(await plane.stored(inTemplates.newer, 'cart')).toMatchObject({ spec: { color: 'red' } });
  });

  test('a refused destroy passes once the objects are deleted', async () => {
    await succeed(apply('1.0.0'));
    expect((await shell('tofu destroy -target=helm_release.shop')).code).toBe(1);
    await ok(plane.api('DELETE', objectPath(inTemplates.newer, 'cart')));
    await succeed(shell('tofu destroy -target=helm_release.shop'));
    await eventually(async () => (await plane.api('GET', crdPath(inTemplates.newer))).status === 404);
  });

  test('tears everything down, also with the pods gone', async () => {
    await succeed(apply('1.0.0'));
    await populate(plane, inTemplates.newer);
    await pods.stop();
    await succeed(shell(tearDown));
    expect((await succeed(shell('tofu state list'))).stdout).toBe('');
    const webhooks = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
    expect((await ok(plane.api('GET', webhooks))).items).toEqual([]);
  });
});
