import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  freePort,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  runCli,
  startControlPlane,
  testCrd,
} from '../harness/index.ts';
import { dropV1, editSpec, handTrim, rewrite, startProxy, switchTo, widgets } from './migration/support.ts';

let plane: ControlPlane;

beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

const scan = (args: string[], { kubeconfig }: { kubeconfig: string } = plane) =>
  runCli(['scan', '--kubeconfig', kubeconfig, ...args]);
const findings = async (crd: any, user?: { kubeconfig: string }) =>
  JSON.parse((await scan([crd.metadata.name, '-o', 'json'], user)).stdout).findings;
const annotations = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'default' };
const keep = { 'helm.sh/resource-policy': 'keep' };
const listFails = (crd: any, version: string) =>
  eventually(async () => (await plane.api('GET', objectPath(crd, undefined, { version }))).status >= 500);

describe.concurrent('scan', () => {
  test('finds nothing in a healthy CRD, and lists its objects once', async () => {
    const { crd } = await widgets(plane, 2, { annotations: { ...annotations, ...keep } });
    const requests: string[] = [];
    const proxy = await startProxy(plane, (method, url) => void requests.push(`${method} ${url}`));
    expect(await findings(crd, proxy)).toEqual([]);
    expect(requests).toEqual([`GET ${crdPath(crd)}`, expect.stringMatching(/^GET .*\/v1\/widgets\?/)]);
  });

  test('reports a CRD with objects that an uninstall would delete, also when it was annotated by hand', async () => {
    const [used, empty] = await Promise.all([
      widgets(plane, 2, { annotations }),
      widgets(plane, 0, { annotations }),
    ]);
    expect(await findings(empty.crd)).toEqual([]);
    expect(await findings(used.crd)).toMatchObject([
      { rule: 'crd-unprotected', action: 'warn', message: expect.stringMatching(/default\/shop.*2 objects/) },
    ]);
    await plane.kubectl(['annotate', 'crd', used.crd.metadata.name, 'helm.sh/resource-policy=keep']);
    expect(await findings(used.crd)).toMatchObject([{ message: expect.stringContaining('by hand') }]);
  });

  test('reports an old stored version and stale managedFields, and the advised command clears both', async () => {
    const { crd } = await widgets(plane, 2);
    await switchTo(plane, crd, 'v2');
    const found = await findings(crd);
    expect(found).toMatchObject([
      { rule: 'stored-version-unmigrated', action: 'warn', version: 'v1' },
      { rule: 'managed-fields-stale', action: 'warn', version: 'v1' },
    ]);
    const command = /`crd-guard (.*)`/.exec(found[0].advice)![1]!.split(' ');
    expect((await runCli([...command, '--kubeconfig', plane.kubeconfig])).code).toBe(0);
    expect(await findings(crd)).toEqual([]);
  });

  test('names a dropped version that managedFields still hold', async () => {
    const { crd, names } = await widgets(plane, 1);
    await switchTo(plane, crd, 'v2');
    await eventually(async () => {
      await rewrite(plane, crd, names);
      return (await plane.storedVersion(crd, 'w0')) === 'v2';
    });
    await ok(handTrim(plane, crd));
    await dropV1(plane, crd);
    expect(await findings(crd)).toMatchObject([
      { rule: 'managed-fields-stale', version: 'v1', evidence: { objects: ['default/w0'] } },
    ]);
  });

  test('reports objects stranded in a dropped version', async () => {
    const { crd } = await widgets(plane, 1);
    await switchTo(plane, crd, 'v2');
    await ok(handTrim(plane, crd));
    await dropV1(plane, crd);
    await listFails(crd, 'v2');
    expect(await findings(crd)).toMatchObject([
      {
        rule: 'objects-unlistable',
        message: expect.stringContaining('a version that the CRD no longer has'),
      },
    ]);
  });

  test('reports a version that a broken conversion webhook makes unreadable', async () => {
    const { crd } = await widgets(plane, 1);
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}` };
    await editSpec(plane, crd, (spec) => {
      spec.conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
    });
    await listFails(crd, 'v2');
    expect(await findings(crd)).toMatchObject([
      { rule: 'objects-unlistable', version: 'v2', message: expect.stringContaining('conversion webhook') },
    ]);
  });

  test('says so when it may not look, or no version is served', async () => {
    const { crd } = await widgets(plane, 1);
    const user = await limitedUser(plane, [
      { apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['get'] },
    ]);
    expect(await findings(crd, user)).toMatchObject([
      {
        rule: 'objects-unlistable',
        message: expect.stringContaining('no permission'),
        advice: expect.stringContaining('permission'),
      },
    ]);
    await editSpec(plane, crd, ({ versions }) => versions.forEach((it: any) => (it.served = false)));
    expect(await findings(crd)).toMatchObject([{ rule: 'objects-unlistable' }]);
  });

  test('names the path and the kind of each fault in an object, and no value', async () => {
    const crd = await installCrd(
      plane,
      testCrd({ spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }),
    );
    await Promise.all([
      createObject(plane, crd, 'good', { id: 'a', size: 1, mode: 'on', tags: ['a'], ip: '10.0.0.1' }),
      createObject(plane, crd, 'bad', {
        size: 77_777,
        mode: 'secret',
        tags: ['SECRET', 'SECRET', null],
        ip: 'secret',
        port: 'secret',
      }),
    ]);
    await editSpec(plane, crd, ({ versions }) => {
      versions[0].schema.openAPIV3Schema.properties.spec = {
        ...objectOf({
          id: 'string',
          filled: { type: 'string', default: 'x' },
          size: { type: 'integer', maximum: 10 },
          mode: { type: 'string', enum: ['on', 'off'] },
          tags: {
            type: 'array',
            'x-kubernetes-list-type': 'set',
            items: { type: 'string', pattern: '^[a-z]+$' },
          },
          ip: { type: 'string', format: 'ipv4' },
          port: 'integer',
        }),
        required: ['id', 'filled'],
        'x-kubernetes-validations': [{ rule: 'self.size < 5' }],
      };
    });
    const found = await findings(crd);
    expect(found.map(({ path, message }: any) => `${path} ${message.split(';')[0]}`).sort()).toEqual([
      '.spec must pass the rule self.size < 5',
      '.spec.id is required',
      '.spec.ip must have the format ipv4',
      '.spec.mode allows only "on", "off"',
      '.spec.port must be of type integer',
      '.spec.size must keep within maximum 10',
      '.spec.tags items must be unique',
      '.spec.tags[*] cannot be null',
      '.spec.tags[*] must match ^[a-z]+$',
    ]);
    for (const one of found)
      expect(one).toMatchObject({ rule: 'objects-invalid', evidence: { objects: ['default/bad'] } });
    expect(JSON.stringify(found)).not.toMatch(/secret|77777/i);
  });

  test('exits with 2 and a next step when the CRDs cannot be listed', async () => {
    expect(await scan([], await limitedUser(plane))).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('Ask for permission'),
    });
    const cut = await startProxy(plane, () => Promise.reject(new Error('hang up')));
    expect(await scan([], cut)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/cannot reach.*--context/s),
    });
  });
});

test('the whole cluster is reported worst first, and the policy and threshold decide the exit status', async () => {
  const [{ crd }] = await Promise.all([widgets(plane, 1, { annotations }), widgets(plane, 1)]);
  await switchTo(plane, crd, 'v2');
  const policy = join(plane.dir, 'policy.yaml');
  writeFileSync(policy, 'version: 1\nrules:\n  managed-fields-stale: deny\n  objects-unlistable: off\n');
  const [plain, strict, ruled] = await Promise.all([
    scan(['-o', 'json']),
    scan(['--fail-on', 'warn', '-o', 'markdown']),
    scan(['--policy', policy, '-o', 'json']),
  ]);
  expect([plain.code, strict.code, ruled.code]).toEqual([0, 1, 1]);
  const rules = ({ stdout }: any) => [...new Set(JSON.parse(stdout).findings.map(({ rule }: any) => rule))];
  expect(rules(plain).filter((rule) => !(rule as string).startsWith('objects-'))).toEqual([
    'crd-unprotected',
    'stored-version-unmigrated',
    'managed-fields-stale',
  ]);
  expect(rules(ruled)[0]).toBe('managed-fields-stale');
  expect(rules(ruled)).not.toContain('objects-unlistable');
  expect(strict.stdout).toContain('| warn | crd-unprotected |');
});
