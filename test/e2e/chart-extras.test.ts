import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { CHART } from '../harness/chart.ts';
import { clusterAt, succeed, tempDir } from '../harness/index.ts';

const home = tempDir().path;
const { helm } = clusterAt(join(home, 'no-cluster'), home);
const policy = { rules: { 'pattern-changed': 'warn' } };

describe.each([3, 4])('Helm %i', (major) => {
  const template = (values) =>
    helm(major, ['template', 'prod', CHART, '--values', '-'], { input: JSON.stringify(values) });
  const render = async (values) => loadAll((await succeed(template(values))).stdout).filter(Boolean);
  const find = (objects, kind) => objects.find((object) => object.kind === kind);

  test.each([
    [{ nameOverride: 'warden' }, 'prod-warden'],
    [{ nameOverride: 'other', fullnameOverride: 'warden' }, 'warden'],
  ])('%j renames every object, and keeps what the CLI finds the guard by', async (values, name) => {
    const objects = await render({ ...values, policy });
    for (const { metadata } of objects) {
      expect(metadata.name).toMatch(new RegExp(`^${name}(-|$)`));
      expect(metadata.labels['app.kubernetes.io/name']).toBe('crd-guard');
    }
    expect(JSON.stringify(objects)).not.toContain('prod-crd-guard');
    expect(find(objects, 'Deployment').spec.selector.matchLabels['app.kubernetes.io/name']).toBe('crd-guard');
    expect(find(objects, 'ValidatingWebhookConfiguration').metadata.name).toBe(name);
    expect(find(objects, 'ConfigMap').metadata.name).toBe(`${name}-config`);
  });

  test("extra variables and volumes reach the pod, alone or beside the policy's", async () => {
    const env = [{ name: 'NO_PROXY', value: '{{ a }}: b' }];
    const volume = { name: 'config', emptyDir: {} };
    const mount = { name: 'config', mountPath: '/tmp' };
    const extras = { extraEnv: env, extraVolumes: [volume], extraVolumeMounts: [mount] };
    const podOf = async (values) => find(await render(values), 'Deployment').spec.template.spec;
    expect(await podOf(extras)).toMatchObject({
      volumes: [volume],
      containers: [{ env, volumeMounts: [mount] }],
    });
    expect(await podOf({ ...extras, policy })).toMatchObject({
      volumes: [{ name: 'crd-guard-config', configMap: { name: 'prod-crd-guard-config' } }, volume],
      containers: [{ volumeMounts: [{ name: 'crd-guard-config', mountPath: '/etc/crd-guard' }, mount] }],
    });
  });

  test('renders the same when these values are undefined, as --reuse-values leaves them', async () => {
    const keys = ['nameOverride', 'fullnameOverride', 'extraEnv', 'extraVolumes', 'extraVolumeMounts'];
    const removed = Object.fromEntries(keys.map((key) => [key, null]));
    expect(await render({ ...removed, policy })).toEqual(await render({ policy }));
  });

  test.each([
    [{ fullnameOverride: 'My Guard' }, 'fullnameOverride'],
    [{ extraEnv: { A: 'b' } }, 'extraEnv'],
    [{ extraVolumeMounts: [{ name: 'a' }] }, 'mountPath'],
  ])('refuses %j', async (values, cause) => {
    expect(await template(values)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });
});

test("the chart's README names every value", () => {
  const read = (file) => readFileSync(join(CHART, file), 'utf8');
  const keys = Object.keys(load(read('values.yaml')));
  expect(keys.filter((key) => !read('README.md').includes(`\`${key}\``))).toEqual([]);
});
