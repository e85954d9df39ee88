// Two clusters: `prod` has the chart's guard, with a policy, and `edge` has none.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart, type Release } from '../harness/chart.ts';
import {
  type ControlPlane,
  createObject,
  crdPath,
  eventually,
  objectPath,
  freePort,
  installCrd,
  limitedUser,
  objectOf,
  ok,
  runCli,
  startControlPlane,
  succeed,
  testCrd,
  testObject,
  updateCrd,
} from '../harness/index.ts';
import { crdReleases, writeFiles, yaml } from '../helm/charts.ts';
import { startProxy } from './migration/support.ts';

const CRD_RIGHTS = {
  apiGroups: ['apiextensions.k8s.io'],
  resources: ['*'],
  verbs: ['get', 'list', 'create', 'patch'],
};
const CONTROLLER = 'system:serviceaccount:flux:sync';
const eased = crdReleases();
const synced = crdReleases();
const policy = {
  exceptions: [
    { crd: eased.newer.metadata.name, reason: 'retired' },
    { crd: synced.newer.metadata.name, group: 'system:serviceaccounts:flux', reason: 'from git' },
  ],
};

let prod: ControlPlane, edge: ControlPlane, release: Release, KUBECONFIG: string;
beforeAll(async () => {
  [prod, edge] = await Promise.all([startControlPlane(), startControlPlane()]);
  release = await installChart(prod, { values: { policy } });
  await release.startReplica();
  await Promise.all([
    installCrd(prod, eased.newer),
    installCrd(edge, eased.newer),
    installCrd(prod, synced.newer),
  ]);

  const configs = Object.entries({
    prod: prod.kubeconfig,
    edge: edge.kubeconfig,
    blind: (await limitedUser(edge, [CRD_RIGHTS])).kubeconfig,
    down: edge.kubeconfig,
  }).map(([name, file]) => JSON.parse(readFileSync(file, 'utf8').replaceAll('"test"', `"${name}"`)));
  configs[3].clusters[0].cluster.server = `https://127.0.0.1:${await freePort()}`;
  const lists = ['clusters', 'users', 'contexts'].map((key) => [
    key,
    configs.flatMap((config) => config[key]),
  ]);
  KUBECONFIG = join(prod.dir, 'fleet');
  writeFileSync(KUBECONFIG, JSON.stringify({ ...configs[0], ...Object.fromEntries(lists) }));
});
afterAll(async () => {
  await release?.killAll();
  await Promise.all([prod?.stop(), edge?.stop()]);
});

const cli = (args: string[], crd?: object | string) =>
  runCli(args, { env: { KUBECONFIG }, input: typeof crd === 'object' ? yaml(crd) : crd });
async function report(args: string[], crd?: object | string) {
  const { code, stdout, stderr } = await cli([...args, '-o', 'json'], crd);
  if (!stdout) throw new Error(`exit status ${code}: ${stderr}`);
  return { code, ...JSON.parse(stdout) };
}
const fieldsOf = async (plane, crd) =>
  Object.keys(
    (await ok(plane.api('GET', crdPath(crd)))).spec.versions[0].schema.openAPIV3Schema.properties.spec
      .properties,
  );

describe.concurrent("the guard's policy", () => {
  test('is used and named, unless another is given', async () => {
    const own = join(writeFiles(prod.dir, { 'own.yaml': '{}' }), 'own.yaml');
    expect((await updateCrd(prod, eased.older, { dryRun: true })).status).toBe(200);
    for (const command of [['check'], ['apply', '--dry-run']]) {
      expect(await report([...command, '-'], eased.older)).toMatchObject({
        code: 0,
        policy: expect.stringContaining('namespace crd-guard'),
      });
      expect(await report([...command, '-', '--policy', own], eased.older)).toMatchObject({
        code: 1,
        policy: `the file ${own}`,
      });
    }
    expect((await cli(['check', '-', '--context=edge'], eased.older)).stdout).toContain(
      'Policy: the defaults',
    );
  });

  test("--as previews a controller's exceptions, and apply then writes as the controller", async () => {
    expect((await report(['check', '-'], synced.older)).code).toBe(1);
    expect((await report(['check', '-', '--as', CONTROLLER], synced.older)).code).toBe(0);
    expect(
      (
        await report(
          ['check', '-', '--as=a', '--as-group=b', '--as-group=system:serviceaccounts:flux'],
          synced.older,
        )
      ).code,
    ).toBe(0);
    const apply = () => cli(['apply', '-', '--as', CONTROLLER], synced.older);
    expect(await apply()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`User "${CONTROLLER}" cannot`),
    });
    await succeed(
      prod.kubectl([
        'create',
        'clusterrolebinding',
        'sync',
        '--clusterrole=cluster-admin',
        `--user=${CONTROLLER}`,
      ]),
    );
    await expect.poll(async () => (await apply()).code, { timeout: 60_000 }).toBe(0);
    expect(await fieldsOf(prod, synced.older)).toEqual(['size']);
  });

  test('a pause eases apply alone', async () => {
    const { older, newer } = crdReleases();
    await installCrd(prod, newer);
    await succeed(cli(['pause', '--for=10m', '--reason=repair', `--crd=${newer.metadata.name}`]));
    expect((await report(['check', '-'], older)).code).toBe(1);
    expect(await report(['apply', '-'], older)).toMatchObject({
      code: 0,
      findings: [{ message: expect.stringContaining('paused') }],
    });
    expect(await fieldsOf(prod, older)).toEqual(['size']);
  });
});

describe.concurrent('several contexts', () => {
  test('each gets its own verdict, and a way out that names it', async () => {
    const { code, findings, crds } = await report(
      ['check', '-', '--context=prod', '--context=edge'],
      eased.older,
    );
    expect([code, ...findings.map(({ cluster, action }) => `${cluster} ${action}`)]).toEqual([
      1,
      'prod warn',
      'edge deny',
    ]);
    const [, ...annotate] = crds[1].allow.split(' ');
    await succeed(prod.kubectl([...annotate, '--dry-run=server'], { env: { KUBECONFIG } }));
    expect(annotate.slice(-2)).toEqual(['--context', 'edge']);
  });

  test('one that is out of reach spoils no other, and never passes', async () => {
    const { code, stdout } = await cli(['check', '-', '--all-contexts'], eased.newer);
    expect(code).toBe(2);
    expect(stdout).toContain('cannot reach the cluster');
    expect(stdout).toMatch(
      /\nCLUSTER .*\nblind +passed .*\ndown +error .*\nedge +passed .*\nprod +passed .*\n$/,
    );
    const scan = await report([
      'scan',
      eased.newer.metadata.name,
      ...['edge', 'down', 'typo', 'blind'].map((name) => `--context=${name}`),
    ]);
    expect([scan.code, ...scan.clusters.map(({ result }) => result)]).toEqual([
      2,
      'passed',
      'error',
      'error',
      'unfinished',
    ]);
  });

  test.for(['apply -', 'apply - --kube-context=prod', 'migrate --all', 'history', 'resume'])(
    '`%s` refuses two',
    async (command) => {
      expect(await cli([...command.split(' '), '--context=edge', '--context=down'])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('takes one context'),
      });
    },
  );
});

describe.concurrent('objects', () => {
  const withField = (field: object) => ({
    group: crdReleases().newer.spec.group,
    spec: objectOf({ size: field }),
  });
  async function change(before: object, after: object, sizes: unknown[]) {
    const options = withField(before);
    const crd = await installCrd(edge, testCrd(options));
    await Promise.all(sizes.map((size, index) => createObject(edge, crd, `o${index}`, { size })));
    return testCrd({ ...options, spec: objectOf({ size: after }) });
  }
  const INTEGER = { type: 'integer' };

  test('a check that could not read them does not pass, unless they could not matter', async () => {
    const tighter = await change(INTEGER, { ...INTEGER, maximum: 1 }, [5]);
    expect((await report(['check', '-', '--context=edge'], tighter)).code).toBe(1);
    const unfinished = [{ crd: tighter.metadata.name }];
    expect(await report(['check', '-', '--context=blind'], tighter)).toMatchObject({ code: 2, unfinished });
    expect(await report(['apply', '-', '--context=blind'], tighter)).toMatchObject({
      code: 2,
      outcome: 'Nothing was changed.',
    });
    const lax = join(writeFiles(prod.dir, { 'a.yaml': { rules: { 'bounds-tightened': 'warn' } } }), 'a.yaml');
    expect((await report(['check', '-', '--context=blind', '--policy', lax], tighter)).code).toBe(0);

    const { kubeconfig } = await startProxy(edge, async (_, url) =>
      url.includes(`/apis/${tighter.spec.group}/`) ? { status: 500 } : undefined,
    );
    expect(await report(['check', '-', '--kubeconfig', kubeconfig, '--policy', lax], tighter)).toMatchObject({
      code: 2,
      unfinished,
    });
    expect(await report(['scan', tighter.metadata.name, '--kubeconfig', kubeconfig])).toMatchObject({
      code: 2,
      unfinished,
    });
  });

  test('an account that cannot list them does not apply the loss of a null', async () => {
    const strict = await change({ ...INTEGER, nullable: true }, INTEGER, [null]);
    expect(await report(['apply', '-', '--context=blind'], strict)).toMatchObject({
      code: 1,
      outcome: 'Nothing was changed.',
    });
  });

  test('a format that the server does not check is no reason to deny', async () => {
    const formatted = await change(INTEGER, { ...INTEGER, format: 'int32' }, [2 ** 40]);
    expect((await report(['check', '-', '--context=edge'], formatted)).code).toBe(0);
    expect((await report(['apply', '-', '--context=edge'], formatted)).code).toBe(0);
    await createObject(edge, formatted, 'after', { size: 2 ** 40 });
  });

  test('apply saves them before a loss that it is allowed to cause', async () => {
    const { older, newer } = crdReleases();
    await createObject(edge, await installCrd(edge, newer), 'cart', { color: 'red' });
    const cwd = writeFiles(edge.dir, {
      'off.yaml': { rules: { 'field-removed': 'off' } },
      'crd.yaml': older,
    });
    const inFolder = (...args: string[]) =>
      succeed(runCli([...args, '--kubeconfig', edge.kubeconfig], { cwd }));
    await inFolder('apply', 'crd.yaml', '--policy=off.yaml', '--dry-run');
    expect(readdirSync(cwd)).toHaveLength(2);
    const { stdout } = await inFolder('apply', 'crd.yaml', '--policy=off.yaml', '-o', 'json');
    await eventually(async () => {
      await ok(edge.api('PATCH', objectPath(older, 'cart'), { spec: { size: Date.now() } }));
      return !(await edge.stored(older, 'cart')).spec.color;
    });
    await inFolder(...JSON.parse(stdout).crds[0].restore.split(' ').slice(1));
    expect((await edge.stored(older, 'cart')).spec.color).toBe('red');
  });

  test('a field that would be pruned points into the manifest that sets it', async () => {
    const { older } = crdReleases();
    const objects = [
      testObject(older, 'clean', { size: 1 }),
      testObject(older, 'cart', { size: 1, color: 'red' }),
    ];
    const folder = writeFiles(edge.dir, { 'crd.yaml': older, 'objects.yaml': objects });
    const [{ rule, file, line }] = (await report(['check', folder, '--context=edge'])).findings;
    expect([rule, readFileSync(file, 'utf8').split('\n')[line - 1]!.trim()]).toEqual([
      'manifest-pruned',
      'color: red',
    ]);
  });

  test('--all-objects names every one', async () => {
    const tighter = await change(INTEGER, { ...INTEGER, maximum: 1 }, Array(12).fill(5));
    const named = async (args: string[], crd?) =>
      (await report([...args, '--context=edge'], crd)).findings[0].evidence.objects;
    expect(await named(['check', '-'], tighter)).toHaveLength(5);
    expect(await named(['check', '-', '--all-objects'], tighter)).toHaveLength(12);
    const { stdout } = await cli(['check', '-', '--context=edge', '--all-objects'], tighter);
    expect(new Set(stdout.match(/default\/o\d+/g)).size).toBe(12);
    await ok(updateCrd(edge, tighter));
    expect(await named(['scan', tighter.metadata.name, '--all-objects'])).toHaveLength(12);
  });
});

describe.concurrent('a file means what it means to kubectl', () => {
  const template =
    (spec: string, crd = testCrd({ spec: { HERE: 1 } })) =>
    (fill: string) =>
      JSON.stringify(crd).replace('{"HERE":1}', spec.replaceAll('FILL', fill));

  test('a merge overwrites the keys before it', async () => {
    const file = template('{ type: object, properties: { a: { type: string }, b: { type: string } } FILL }');
    await succeed(cli(['apply', '-'], file('')));
    const merged = file(', <<: { properties: { a: { type: string } } }');
    expect(await report(['check', '-'], merged)).toMatchObject({ code: 1, findings: [{ path: '.spec.b' }] });
    expect(
      (
        await prod.kubectl(['apply', '--server-side', '--force-conflicts', '--dry-run=server', '-f', '-'], {
          input: `---\n${merged}`,
        })
      ).stderr,
    ).toContain('.spec.b');
  });

  test.for(['JSON', 'YAML'])('integers in %s are written exactly, and only once', async (format) => {
    const file = template(
      '{"type":"object","properties":{"n":{"type":"integer","default":FILL},"m":{"type":"number","maximum":9223372036854775807}}}',
    );
    const { name } = JSON.parse(file('0')).metadata;
    const apply = async (value: string) =>
      (await report(['apply', '-', '--context=edge'], (format === 'YAML' ? '---\n' : '') + file(value)))
        .outcome;
    // Its first installer's fields are taken over by a patch, which must be exact too.
    await succeed(
      edge.kubectl(['create', '-f', '-'], {
        input: file('1')
          .replace('"scope"', '"conversion":{"strategy":"None"},"scope"')
          .replace('"plural"', '"categories":["a"],"plural"'),
      }),
    );
    for (const value of ['9007199254740993', '9007199254740992', '-9223372036854775808']) {
      expect([await apply(value), await apply(value)]).toEqual(['Applied 1 CRD.', 'Nothing to apply.']);
      expect((await edge.kubectl(['get', 'crd', name, '-o', 'json'])).stdout).toContain(
        `"default": ${value},`,
      );
    }
  });

  test('the largest integer too', async () => {
    const file = template('{ type: object, properties: { a: { type: integer, default: FILL } } }')(
      '9223372036854775807',
    );
    const { crds } = await report(['apply', '-', '--context=edge'], file);
    expect((await edge.kubectl(['get', 'crd', crds[0].name, '-o', 'json'])).stdout).toContain(
      '"default": 9223372036854775807,',
    );
  });
});
