// What the default chart says, and that each way out which it prints works.
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installUsedCrd } from '../harness/chart-traffic.ts';
import { installChart, type Release, type Replica } from '../harness/chart.ts';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  run,
  runCli,
  startControllerManager,
  startControlPlane,
  succeed,
  testCrd,
  testVersion,
  tool,
  uniqueName,
  updateCrd,
} from '../harness/index.ts';
import { eventsOn } from '../harness/replicas.ts';

let plane: ControlPlane;
let release: Release;
let replica: Replica;

beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane);
  replica = await release.startReplica();
  await installUsedCrd(plane);
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

const NARROW = objectOf({ size: 'integer' });
const next = (crd, options) => testCrd({ group: crd.spec.group, ...options });
const chartAt = (version) => ({ labels: { 'helm.sh/chart': `shop-${version}` } });
const cli = (...words: string[]) => runCli([...words, '--kubeconfig', plane.kubeconfig]);
const denialOf = async (request) => {
  const { status, body } = await request;
  expect(status, body.message).toBe(403);
  return body.message as string;
};

async function populated(spec: object, options = {}) {
  const crd = await installCrd(plane, testCrd(options));
  await createObject(plane, crd, 'cart', spec);
  return crd;
}

/** Runs, in a shell, the rest of the line that `start` begins. */
async function runPrinted(text: string, start: string, input?: string) {
  expect(text).toContain(start);
  const command = text.slice(text.indexOf(start)).split(/\n| \| (?!kubectl)/)[0]!;
  const script = `kubectl() { "$KUBECTL" "$@"; }; ${command.replace('-f FILE', '-f -')}`;
  const env = { KUBECONFIG: plane.kubeconfig, KUBECTL: await tool('kubectl'), HOME: plane.dir };
  return succeed(run('sh', ['-c', script], { env, input }));
}

async function restartWith(values: object) {
  await release.upgrade(values);
  const old = replica;
  replica = await release.startReplica();
  await old.kill();
}

describe.concurrent('with the default values', () => {
  test('a lower version may drop a field that no object sets, and no other', async () => {
    const crd = await populated({ size: 1 }, chartAt('2.0.0'));
    const dropsSize = next(crd, { spec: objectOf({ color: 'string' }), ...chartAt('1.0.0') });
    expect(await denialOf(updateCrd(plane, dropsSize))).toContain('this update would lose data');
    await denialOf(updateCrd(plane, next(crd, { spec: NARROW, ...chartAt('3.0.0') })));
    expect(await updateCrd(plane, next(crd, { spec: NARROW, ...chartAt('1.0.0') }))).toMatchObject({
      status: 200,
      warnings: [
        expect.stringContaining('helm-downgrade'),
        expect.stringMatching(/field-removed v1 \.spec\.color.* 0 of 1 object/),
      ],
    });
  });

  test('the headline claims no loss that no object shows', async () => {
    const empty = await installCrd(plane, testCrd());
    const removal = await denialOf(updateCrd(plane, next(empty, { spec: NARROW })));
    expect(removal).toContain('a field leaves the API');

    const versions = (storage) =>
      ['v1', 'v2'].map((name) => testVersion(name, NARROW, { storage: name === storage }));
    const crd = await populated({ size: 1 }, { versions: versions('v1') });
    await ok(updateCrd(plane, next(crd, { versions: versions('v2') })));
    const trim = await denialOf(
      plane.api('PATCH', `${crdPath(crd)}/status`, { status: { storedVersions: ['v2'] } }),
    );
    expect(trim).toContain('not proven');
    expect(removal + trim).not.toContain('lose data');
  });

  test('findings that harm no object share one line, whatever the number of versions', async () => {
    const versions = (spec) => ({
      versions: ['v1', 'v2', 'v3'].map((name) => testVersion(name, spec, { storage: name === 'v1' })),
    });
    const loose = objectOf({ size: 'integer', color: 'string' });
    const tight = {
      ...objectOf({ size: { type: 'integer', minimum: 1 }, color: { type: 'string', pattern: '^r' } }),
      required: ['size'],
    };
    const crd = await populated({ size: 1, color: 'red' }, versions(loose));
    const input = JSON.stringify(next(crd, versions(tight)));
    const checked = await runCli(['check', '-', '--kubeconfig', plane.kubeconfig], { input });
    expect(checked.stdout.split('\n').filter((line) => line.startsWith('  '))).toEqual([
      '  warn  required-added (.spec.size), bounds-tightened (.spec.size), pattern-changed (.spec.color): affects 0 of 1 object checked',
    ]);
    const { status, warnings } = await updateCrd(plane, next(crd, versions(tight)));
    expect([status, warnings.length]).toEqual([200, 1]);
    expect(warnings[0]).toMatch(
      /required-added \(\.spec\.size\), bounds-tightened \(\.spec\.size\), pattern-changed \(\.spec\.color\): affects 0 of 1 object/,
    );
    await eventually(() => expect(replica.decisions(crd.metadata.name).at(-1).findings).toHaveLength(9));

    const empty = await installCrd(plane, testCrd(versions(loose)));
    expect(await updateCrd(plane, next(empty, versions(tight)))).toMatchObject({ status: 200, warnings: [] });
    const withRule = { ...tight, 'x-kubernetes-validations': [{ rule: 'self.size >= oldSelf.size' }] };
    expect(await updateCrd(plane, next(empty, versions(withRule)))).toMatchObject({
      status: 200,
      warnings: [],
    });
  });

  test('a new default alone gets no line', async () => {
    const crd = await populated({ size: 1 });
    const spec = objectOf({ size: 'integer', color: { type: 'string', default: 'red' } });
    expect(await updateCrd(plane, next(crd, { spec }))).toMatchObject({ status: 200, warnings: [] });
  });

  test('a token lets many harms through in five lines, and the history says who used it', async () => {
    const fields = Array.from({ length: 12 }, (_, index) => `f${index}`);
    const spec = objectOf(Object.fromEntries(['unused', ...fields].map((name) => [name, 'string'])));
    const crd = await populated(Object.fromEntries(fields.map((name) => [name, 'x'])), { spec });
    const narrow = next(crd, { spec: NARROW });
    await runPrinted(await denialOf(updateCrd(plane, narrow)), 'kubectl annotate');
    const { status, warnings } = await updateCrd(plane, narrow);
    expect([status, warnings.length]).toEqual([200, 5]);
    expect(warnings[0]).toContain('default/cart');
    await eventually(async () => {
      const { stdout } = await cli('history', '--crd', crd.metadata.name);
      expect(stdout).toMatch(
        /\.spec\.f0: .*denied 1 time and allowed 1 time.*let through by a token for admin/,
      );
    });
  });

  test('an Event counts objects and names none', async () => {
    const crd = await populated({ color: 'red' });
    expect(await denialOf(updateCrd(plane, next(crd, { spec: NARROW })))).toContain('default/cart');
    await denialOf(plane.api('DELETE', crdPath(crd)));
    const events = await eventually(async () => {
      const found = await eventsOn(plane, crd.metadata.name);
      return found.filter(({ reason }) => reason === 'Denied').length === 2 && JSON.stringify(found);
    });
    expect(events).toContain('set in 1 of 1 object');
    expect(events).not.toContain('cart');
  });

  test('a refused deletion does not promise the objects, gets no standing exception, and its way out works', async () => {
    const crd = await populated({ size: 1 });
    const denial = await denialOf(plane.api('DELETE', crdPath(crd)));
    expect(denial).toContain('Its objects still go if');
    const printed = await eventually(async () => {
      const result = await cli('history', '--exceptions', '--crd', crd.metadata.name);
      return result.stderr.includes('No exception is made for crd-deleted') && result.stdout;
    });
    expect(load(printed)).toEqual({ version: 1, exceptions: [] });
    await runPrinted(denial, 'kubectl delete');
    await ok(plane.api('DELETE', crdPath(crd)));
  });

  test('a deletion that will hang on finalizers warns, and its advice ends the wait', async () => {
    const crd = await populated({ size: 1 });
    await ok(plane.api('PATCH', objectPath(crd, 'cart'), { metadata: { finalizers: ['example.com/hold'] } }));
    expect(await denialOf(plane.api('DELETE', crdPath(crd)))).toContain('finalizers');
    await ok(plane.api('DELETE', objectPath(crd, 'cart')));
    const { status, warnings } = await plane.api('DELETE', crdPath(crd));
    expect([status, warnings[0]]).toEqual([
      200,
      expect.stringMatching(/crd-deleted.*finalizers.*default\/cart/),
    ]);
    await runPrinted(warnings.join('\n'), 'kubectl get');
    await eventually(async () => (await plane.api('GET', crdPath(crd))).status === 404);
    expect(await plane.stored(crd, 'cart')).toBeUndefined();
  });

  test('replace --force after an oversized annotation is told of server-side apply', async () => {
    const crd = await populated({ size: 1 });
    const spec = { ...objectOf({ size: 'integer', color: 'string' }), description: 'x'.repeat(270_000) };
    const input = JSON.stringify(next(crd, { spec }));
    expect((await plane.kubectl(['apply', '-f', '-'], { input })).stderr).toContain('Too long');
    const { stderr } = await plane.kubectl(['replace', '--force', '-f', '-'], { input });
    await runPrinted(stderr, 'kubectl apply --server-side', input);
    expect((await ok(plane.api('GET', crdPath(crd)))).metadata.generation).toBe(2);
    expect((await plane.stored(crd, 'cart')).spec).toEqual({ size: 1 });
  });

  test("the garbage collector's denial names the owner, and its advice ends the retries", async () => {
    const crd = await populated({ size: 1 });
    const name = uniqueName('owner');
    const roles = '/apis/rbac.authorization.k8s.io/v1/clusterroles';
    const { uid } = (await ok(plane.api('POST', roles, { metadata: { name } }))).metadata;
    const ownerReferences = [{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name, uid }];
    await ok(plane.api('PATCH', crdPath(crd), { metadata: { ownerReferences } }));
    const manager = await startControllerManager(plane);
    await ok(plane.api('DELETE', `${roles}/${name}`));
    const { message } = await eventually(
      async () =>
        (await eventsOn(plane, crd.metadata.name)).find(({ reason }) => reason === 'Denied') ?? false,
    );
    expect(message).toContain(`ownerReference to ClusterRole ${name}`);
    expect(message).not.toMatch(/helm/i);
    await runPrinted(message, 'kubectl patch');
    await manager.stop();
    expect((await ok(plane.api('GET', crdPath(crd)))).metadata.ownerReferences).toBeUndefined();
    await ok(plane.api('GET', objectPath(crd, 'cart')));
  });
});

test('the values that denials and the history print let those changes through, and no others', async () => {
  const rights = [
    { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['*'] },
  ];
  const [{ token }, used, unused] = await Promise.all([
    limitedUser(plane, rights),
    populated({ size: 1, color: 'red' }),
    populated({ size: 1 }),
  ]);
  const attempt = (crd, spec, options = {}) =>
    plane.api('PATCH', `${crdPath(crd)}?dryRun=All`, { spec: next(crd, { spec }).spec }, options);

  const forPerson = await denialOf(updateCrd(plane, next(unused, { spec: NARROW })));
  expect(forPerson).not.toContain('exceptions:');
  const forController = await denialOf(attempt(used, NARROW, { token }));
  const { policy } = load(/policy: \{.*/.exec(forPerson)![0]) as any;
  const exceptions = load(/^ {2}exceptions:(\n {4}.*)+/m.exec(forController)![0]) as object;
  const fromHistory = await eventually(async () => {
    const values: any = load((await cli('history', '--values', '--crd', unused.metadata.name)).stdout);
    return values.policy.exceptions.length === 1 && values;
  });

  await restartWith({ policy: { ...policy, ...exceptions } });
  await eventually(() => ok(attempt(unused, NARROW)));
  await ok(attempt(used, NARROW, { token }));
  await denialOf(attempt(used, NARROW));
  await denialOf(attempt(used, objectOf({ color: 'string' }), { token }));

  // Helm replaces a list whole, so values that left out the standing exception would end it.
  const withStanding: any = load((await cli('history', '--values', '--crd', unused.metadata.name)).stdout);
  await restartWith(withStanding);
  await eventually(() => ok(attempt(unused, NARROW)));
  await ok(attempt(used, NARROW, { token }));
  await denialOf(attempt(used, NARROW));

  await restartWith(fromHistory);
  await eventually(() => ok(attempt(unused, NARROW)));
  await denialOf(attempt(used, NARROW, { token }));
});

test('a loss that the policy only warns of is in the history as let through, and not as found afterwards', async () => {
  const crd = await populated({ color: 'red' });
  await restartWith({ policy: { rules: { 'field-removed': 'warn' } } });
  await eventually(() => ok(updateCrd(plane, next(crd, { spec: NARROW }))));
  const { findings } = await eventually(async () => {
    const found = JSON.parse((await cli('history', '-o', 'json', '--crd', crd.metadata.name)).stdout);
    return found.findings[0]?.allowed > 0 && found;
  });
  expect(findings).toMatchObject([{ allowed: 1, reported: 0, passages: [{ by: 'policy' }] }]);
});

test('status shows the guard as it runs, and says when the API server does not reach it', async () => {
  const status = async (...flags: string[]) => {
    const { code, stdout } = await runCli([
      'status',
      '-o',
      'json',
      '--kubeconfig',
      plane.kubeconfig,
      ...flags,
    ]);
    return { code, ...JSON.parse(stdout) };
  };
  await restartWith({ policy: { rules: { 'pattern-changed': 'warn' } } });
  await succeed(cli('pause', '--for', '1h', '--crd', '*.example.org', '--reason', 'a drill'));
  await succeed(cli('snapshot', 'save', (await installCrd(plane, testCrd())).metadata.name));
  const running = await eventually(async () => {
    const found = await status();
    return found.ready && found;
  });
  expect(running).toMatchObject({
    code: 0,
    namespace: 'crd-guard',
    version: (await runCli(['--version'])).stdout.trim(),
    mode: 'enforce',
    gate: true,
    policy: { rules: { 'pattern-changed': 'warn' } },
    pauses: [{ crd: '*.example.org', reason: 'a drill' }],
    snapshots: { incomplete: 0, newest: { id: expect.any(String) } },
    problems: [],
  });
  expect((await cli('status')).stdout).toMatch(/^Mode +enforce\nRelease gate +on\nReady +yes/m);

  const { kubeconfig } = await limitedUser(plane);
  const unprivileged = await runCli(['status', '-n', 'crd-guard', '-o', 'json', '--kubeconfig', kubeconfig]);
  expect(JSON.parse(unprivileged.stdout)).toMatchObject({
    ready: null,
    pauses: null,
    snapshots: null,
    problems: null,
  });

  await release.killAll();
  expect(await status()).toMatchObject({
    code: 1,
    ready: false,
    mode: 'enforce',
    problems: [{ message: expect.stringContaining('does not reach') }],
  });
});
