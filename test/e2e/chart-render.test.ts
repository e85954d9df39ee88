import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { BUILT_IN_GROUPS } from '../../src/cluster/reader-role.ts';
import policySchema from '../../src/policy/policy.schema.json' with { type: 'json' };
import { CHART } from '../harness/chart.ts';
import { clusterAt, findPromtool, loopbackCertificate, run, succeed, tempDir } from '../harness/index.ts';

const home = tempDir().path;
const { helm } = clusterAt(join(home, 'no-cluster'), home);
const read = (file) => readFileSync(join(CHART, file), 'utf8');

const EVERYTHING = {
  policy: { rules: { 'pattern-changed': 'warn' } },
  releaseGate: { enabled: true },
  tls: { source: 'cert-manager' },
  clientCertificate: { ca: loopbackCertificate().cert },
  networkPolicy: { enabled: true },
  serviceMonitor: { enabled: true },
  prometheusRule: { enabled: true },
};

function template(major, values, release = 'crd-guard') {
  const input = typeof values === 'string' ? values : JSON.stringify(values);
  return helm(major, ['template', release, CHART, '--namespace', 'guard', '--values', '-'], { input });
}
const render = async (...args) => loadAll((await succeed(template(...args))).stdout).filter(Boolean);
const find = (objects, kind) => objects.find((object) => object.kind === kind);

describe.each([3, 4])('Helm %i', (major) => {
  test('renders the same every time, with no CRD, hook or field that the guard maintains', async () => {
    const { stdout } = await succeed(template(major, EVERYTHING));
    expect((await template(major, EVERYTHING)).stdout).toBe(stdout);
    expect(stdout).not.toMatch(/kind: CustomResourceDefinition|helm\.sh\/hook|caBundle:|path: \/validate/);
    expect((await helm(major, ['lint', '--strict', CHART])).code).toBe(0);
  });

  test('labels and annotations reach every object, and specific ones add to common ones', async () => {
    const own = (name) => ({ labels: { own: name }, annotations: { own: name, shared: '' } });
    const objects = await render(major, {
      ...EVERYTHING,
      commonLabels: { team: 'platform', 'app.kubernetes.io/name': 'other' },
      commonAnnotations: { owner: 'a: b', shared: 'common' },
      podLabels: own('pod').labels,
      podAnnotations: own('pod').annotations,
      serviceAccount: own('account'),
      service: own('service'),
    });
    const pod = find(objects, 'Deployment').spec.template;
    for (const { metadata } of [...objects, pod]) {
      expect(metadata.labels).toMatchObject({ team: 'platform', 'app.kubernetes.io/name': 'crd-guard' });
      expect(metadata.annotations).toMatchObject({ owner: 'a: b' });
    }
    expect(pod.metadata).toMatchObject(own('pod'));
    expect(find(objects, 'ServiceAccount').metadata).toMatchObject(own('account'));
    expect(find(objects, 'Service').metadata).toMatchObject(own('service'));
    expect(objects.filter(({ metadata }) => metadata.labels.own)).toHaveLength(2);
  });

  test("passes the snapshots' limits to the pod, unless --reuse-values leaves them undefined", async () => {
    const flags = async (values) =>
      find(await render(major, values), 'Deployment').spec.template.spec.containers[0].args.filter((arg) =>
        arg.includes('snapshot'),
      );
    expect(await flags({})).toEqual(['--snapshot-retention=7d', '--snapshot-max-size=128Mi']);
    expect(await flags({ snapshots: null })).toEqual([]);
  });

  test('passes scheduling and image values to the pod', async () => {
    const spec = {
      hostNetwork: true,
      priorityClassName: 'high',
      imagePullSecrets: [{ name: 'pull' }],
      nodeSelector: { pool: 'system' },
      tolerations: [{ operator: 'Exists' }],
      affinity: { nodeAffinity: {} },
    };
    const image = { repository: 'registry.example/guard', tag: 'next', pullPolicy: 'Never' };
    const deployment = find(await render(major, { ...spec, image, port: 10260 }), 'Deployment');
    expect(deployment.spec.template.spec).toMatchObject({
      ...spec,
      topologySpreadConstraints: [{ labelSelector: deployment.spec.selector }],
      containers: [
        { image: 'registry.example/guard:next', imagePullPolicy: 'Never', ports: [{ containerPort: 10260 }] },
      ],
    });
  });

  test('a policy arrives as written, and changing it rolls the pods', async () => {
    const exception = '{crd: "*.a.example", reason: "<a>: {{ b }}", expires: 2031-01-02}';
    const objects = await render(major, `policy: {rules: {name-removed: off}, exceptions: [${exception}]}`);
    expect(JSON.parse(find(objects, 'ConfigMap').data['policy.yaml'])).toEqual({
      rules: { 'name-removed': false },
      exceptions: [{ crd: '*.a.example', reason: '<a>: {{ b }}', expires: '2031-01-02' }],
    });
    const podOf = (rendered) => find(rendered, 'Deployment').spec.template.metadata;
    expect(podOf(await render(major, { policy: EVERYTHING.policy }))).not.toEqual(podOf(objects));
  });

  test('any release name gives a valid Service name', async () => {
    const { metadata } = find(await render(major, {}, `1.${'a'.repeat(51)}`), 'Service');
    expect(metadata.name).toMatch(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
  });

  test.each([
    [{ mdoe: 'audit' }, 'mdoe'],
    [{ mode: 'warn' }, 'mode'],
    [{ serviceAccount: { annotation: {} } }, 'annotation'],
    [{ securityContext: { runAsUsr: 1 } }, 'runAsUsr'],
    [{ policy: { rule: {} } }, 'rule'],
    [{ policy: { rules: { 'field-remove': 'warn' } } }, 'field-remove'],
    [{ policy: { exceptions: [{ crd: 'a' }] } }, 'reason'],
    [{ rbac: { mode: 'fixed', apiGroups: ['*'] } }, 'apiGroups'],
    [{ rbac: { apiGroups: ['a.example'] } }, 'rbac.mode=fixed'],
    [{ tls: { source: 'secret' } }, 'tls.secretName'],
    [{ tls: { lifetime: '1s' } }, 'lifetime'],
    [{ hostNetwork: true }, 'another port'],
    [{ networkPolicy: null }, 'networkPolicy'],
  ])('refuses %j', async (values, cause) => {
    expect(await template(major, values)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });
});

test("the chart's copies of the policy schema, the built-in groups and the version are current", async () => {
  const { properties, definitions } = JSON.parse(read('values.schema.json'));
  const { $schema: _, definitions: policyDefinitions, ...policy } = policySchema;
  expect(properties.policy).toEqual(policy);
  expect(definitions).toMatchObject(policyDefinitions);
  const limits = find(await render(3, {}), 'ValidatingAdmissionPolicy').spec.validations;
  expect(limits.map(({ expression }) => expression).join()).toContain(JSON.stringify(BUILT_IN_GROUPS));
  expect(load(read('Chart.yaml')).appVersion).toBe(manifest.version);
});

const promtool = findPromtool();

test.runIf(promtool || process.env.CI === 'true')(
  'each alert fires on its own signal, also on the first sample of a counter',
  async () => {
    const { spec } = find(await render(3, EVERYTHING), 'PrometheusRule');
    const signals = {
      CrdGuardDenied: 'findings_total{rule="field-removed",outcome="denied",',
      CrdGuardWouldDeny: 'findings_total{rule="field-removed",outcome="would_deny",',
      CrdGuardDowngrade: 'findings_total{rule="helm-downgrade",outcome="warned",',
      CrdGuardStaleCrds: 'findings_total{rule="crd-stale",outcome="warned",',
      CrdGuardEvidenceFailing: 'evidence_failures_total{cause="forbidden",',
      CrdGuardStateFailing: 'state_errors_total{state="pause",',
      CrdGuardSnapshotFailing: 'snapshot_failures_total{cause="no-room",',
      CrdGuardObjectsUnlistable: 'unlistable_crds{',
      CrdGuardUnjudgedChange: 'unjudged_crds{',
      CrdGuardPaused: 'pause_active{',
      CrdGuardCertificateExpiring: 'certificate_expiry_timestamp_seconds{',
    };
    expect(spec.groups[0].rules.map(({ alert }) => alert)).toEqual(Object.keys(signals));
    const tests = Object.entries(signals).flatMap(([alert, signal]) => {
      const isCounter = signal.includes('_total');
      const quiet = isCounter ? '1x60' : signal.includes('expiry') ? '9e9x60' : '0x60';
      const cases = [
        [quiet, []],
        ...(isCounter ? ['_x50 1x10', '1x50 2x10'] : ['1x60']).map((values) => [values, [alert]]),
      ];
      return cases.map(([values, firing]) => ({
        interval: '1m',
        input_series: [{ series: `crd_guard_${signal}namespace="guard"}`, values }],
        promql_expr_test: [
          {
            expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
            eval_time: '60m',
            exp_samples: firing.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
          },
        ],
      }));
    });
    writeFileSync(join(home, 'rules.yaml'), JSON.stringify(spec));
    writeFileSync(join(home, 'tests.yaml'), JSON.stringify({ rule_files: ['rules.yaml'], tests }));
    await succeed(run(promtool ?? 'promtool', ['test', 'rules', join(home, 'tests.yaml')]));
  },
);
