// Each denial, followed to what Helm and the controllers do next: on the real chart, with default values and two replicas.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart, type Release } from '../harness/chart.ts';
import { installUsedCrd } from '../harness/chart-traffic.ts';
import {
  type ControlPlane,
  createObject,
  crdPath,
  eventually,
  type HelmMajor,
  installCrd,
  objectOf,
  objectPath,
  ok,
  runCli,
  startControllerManager,
  startControlPlane,
  succeed,
  testCrd,
  testObject,
  testVersion,
  uniqueName,
  waitUntilServed,
} from '../harness/index.ts';
import { crdReleases, FAILS } from '../helm/charts.ts';
import { conversionBehindService } from '../helm/conversion.ts';
import { helmUser, outputOf } from '../helm/user.ts';

/** One group, so that the guard grants itself the right to look only once. */
const GROUP = 'defaults.example.com';
const CORE = '/api/v1/namespaces/default';
const ROLES = '/apis/rbac.authorization.k8s.io/v1/clusterroles';
const GATE = /releases\.crd-guard\.dev" denied/;
const MAJORS = [3, 4] as const;

let plane: ControlPlane;
let guard: Release;
const early = {} as Record<HelmMajor, ReturnType<typeof story>>;

/** A user, and a CRD of their own whose newer release adds `.spec.color`. */
function story(major: HelmMajor) {
  const kind = uniqueName('Widget').replace('-', '');
  const user = helmUser(plane, major);
  return {
    ...user,
    ...crdReleases(kind, GROUP),
    crdWith: (options: object) => testCrd({ group: GROUP, kind, ...options }),
    chartOf: (version: string, crd: object, files = {}) =>
      user.chart(version, { 'templates/crd.yaml': crd, ...files }),
    atomic: major === 3 ? '--atomic' : '--rollback-on-failure',
    force: major === 3 ? ['--force'] : ['--force-replace', '--server-side=false'],
    overrule: major === 3 ? [] : ['--force-conflicts'],
  };
}

const statusOf = async (path: string) => (await plane.api('GET', path)).status;
const fieldsOf = async (crd: any) => {
  const { spec } = await ok(plane.api('GET', crdPath(crd)));
  return Object.keys(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).sort();
};

beforeAll(async () => {
  plane = await startControlPlane();
  await Promise.all(
    MAJORS.map(async (major) => {
      const user = (early[major] = story(major));
      await user.install(user.chartOf('1.0.0', user.older));
      await succeed(user.upgrade(user.chartOf('2.0.0', user.newer)));
    }),
  );
  await ok(plane.api('POST', `${CORE}/serviceaccounts`, { metadata: { name: 'hook' } }));
  guard = await installChart(plane);
  await Promise.all([guard.startReplica(), guard.startReplica(), startControllerManager(plane)]);
  await installUsedCrd(plane);
});
afterAll(async () => {
  await guard?.uninstall();
  await plane?.stop();
});

/** A CRD, an object and a volume claim that were made by hand, and the files of a chart that adopts them. */
async function byHand({ newer, release }: ReturnType<typeof story>, live = newer) {
  await installCrd(plane, live);
  const object = testObject(live, 'cart', live === newer ? { size: 3, color: 'red' } : { size: 3 });
  await ok(plane.api('POST', objectPath(live), object));
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: release }, spec };
  const claimPath = `${CORE}/persistentvolumeclaims/${release}`;
  await ok(plane.api('POST', `${CORE}/persistentvolumeclaims`, claim));
  await ok(plane.api('PATCH', `${claimPath}/status`, { status: { phase: 'Bound' } }));
  return {
    files: { 'templates/data.yaml': [claim, object] },
    /** The release that has each. Throws if one is gone or going. */
    owners: () =>
      Promise.all(
        [crdPath(live), objectPath(live, 'cart'), claimPath].map(async (path) => {
          const { metadata } = await ok(plane.api('GET', path));
          expect(metadata.deletionTimestamp).toBeUndefined();
          return metadata.annotations?.['meta.helm.sh/release-name'];
        }),
      ),
  };
}

/** A pre-upgrade hook, and the means to play its pod, as there is no kubelet. */
function hook(name: string, command: string[]) {
  const metadata = { name, annotations: { 'helm.sh/hook': 'pre-upgrade' } };
  const containers = [{ name: 'hook', image: 'hook', command }];
  const spec = { serviceAccountName: 'hook', restartPolicy: 'Never', containers };
  return {
    files: { 'templates/hook.yaml': { apiVersion: 'v1', kind: 'Pod', metadata, spec } },
    async play(work: () => Promise<unknown>) {
      await eventually(() => ok(plane.api('GET', `${CORE}/pods/${name}`)), { timeoutMs: 120_000 });
      await work();
      await ok(plane.api('PATCH', `${CORE}/pods/${name}/status`, { status: { phase: 'Succeeded' } }));
    },
  };
}

const SIZE = objectOf({ size: 'integer' });
const versions = (storage: string, ...names: string[]) => ({
  versions: names.map((name) => testVersion(name, SIZE, { storage: name === storage })),
});

describe.concurrent.each(MAJORS)('Helm %i', (major) => {
  test.for([
    ['nobody sets', 'string'],
    ['has a default', { type: 'string', default: 'red' }],
  ] as const)('a failed atomic upgrade that added a field which %s is rolled back', async ([, color]) => {
    const user = story(major);
    await user.install(user.chartOf('1.0.0', user.older));
    const expectIntact = await user.populate(user.older, { size: 3 });
    const added = crdReleases(`${user.older.spec.names.kind}x`, GROUP).newer;
    const crds = [user.crdWith({ spec: objectOf({ size: 'integer', color }) }), added];
    const { stderr } = await user.upgrade(user.chartOf('2.0.0', crds, FAILS), user.atomic);
    expect(stderr).toMatch(/helm-downgrade[^]*has been rolled back/);
    expect(await user.state()).toMatchObject({ applied: '1.0.0', history: { 2: '3 deployed' } });
    expect(await fieldsOf(user.older)).toEqual(['size']);
    await expectIntact();
  });

  /** Chart 2 adds `.spec.color`, and sets it in an object that chart 1 has too and in one that it lacks. */
  async function withOwnObjects(annotations = {}) {
    const user = story(major);
    const own = (name: string, spec: object) => testObject(user.older, name, spec);
    const firstWith = (spec: object) =>
      user.chartOf('1.0.0', user.older, { 'templates/own.yaml': own('own', spec) });
    await user.install(user.chartOf('0.1.0', user.older));
    await waitUntilServed(plane, user.older);
    const first = firstWith({ size: 1 });
    await succeed(user.upgrade(first));
    // The field comes a step ahead, as the API server may prune it for a moment after the CRD's change.
    const added = own('added', { color: 'red' });
    Object.assign(added.metadata, { annotations });
    const files = { 'templates/own.yaml': [own('own', { size: 1, color: 'red' }), added] };
    await succeed(
      user.upgrade(user.chartOf('1.5.0', user.newer, { 'templates/own.yaml': own('own', { size: 1 }) })),
    );
    await eventually(async () => {
      const probe = own('probe', { color: 'red' });
      return (
        (await ok(plane.api('POST', `${objectPath(user.newer)}?dryRun=All`, probe))).spec.color === 'red'
      );
    });
    await succeed(user.upgrade(user.chartOf('2.0.0', user.newer, files)));
    expect((await plane.stored(user.newer, 'own')).spec.color).toBe('red');
    const check = async (chart = first) =>
      (await user.report('check', chart, '--release', user.release)).code;
    return { user, firstWith, check, rollback: () => user.helm('rollback', user.release, '2') };
  }

  test("a rollback takes back what only the release's own objects set, and nobody else may", async () => {
    const { user, firstWith, check, rollback } = await withOwnObjects();
    expect(await check()).toBe(0);
    expect(await check(firstWith({ size: 1, color: 'red' }))).toBe(1);
    const byHand = await plane.api('PATCH', crdPath(user.older), { spec: user.older.spec });
    expect(byHand.status).toBe(403);

    await succeed(rollback());
    expect(await user.state()).toMatchObject({ applied: '1.0.0', history: { 4: '5 deployed' } });
    expect(await fieldsOf(user.older)).toEqual(['size']);
    expect((await plane.stored(user.older, 'own')).spec).toEqual({ size: 1 });
    expect(await statusOf(objectPath(user.older, 'added'))).toBe(404);
  });

  test("a rollback is denied for a kept object, another's object, and another's value in its own", async () => {
    const { user, check, rollback } = await withOwnObjects({ 'helm.sh/resource-policy': 'keep' });
    expect((await rollback()).stderr).toMatch(/releases\.crd-guard[^]* 1 of 2 objects \(default\/added\)/);
    expect(await check()).toBe(1);
    await createObject(plane, user.newer, 'guest', { color: 'red' });
    await ok(plane.api('PATCH', objectPath(user.newer, 'own'), { spec: { color: 'blue' } }));
    await eventually(async () => expect((await rollback()).stderr).toContain('3 of 3 objects'));
    expect(await fieldsOf(user.older)).toEqual(['color', 'size']);
  });

  test('a rollback to before the guard came passes, and going forward again is no downgrade', async () => {
    const user = early[major];
    const expectIntact = await user.populate(user.newer, { size: 3 });
    const { stderr } = await succeed(user.helm('rollback', user.release, '1'));
    expect(stderr.match(/helm-downgrade|field-removed/g)).toEqual(['helm-downgrade', 'field-removed']);
    expect(await fieldsOf(user.older)).toEqual(['size']);
    expect(outputOf(await succeed(user.upgrade(user.chartOf('2.0.0', user.newer))))).not.toContain(
      'crd-guard',
    );
    await expectIntact();
  });

  test('an unused field may go with a lower chart version, and not with a higher one', async () => {
    const user = story(major);
    await user.install(user.chartOf('2.0.0', user.newer));
    await user.populate(user.newer, { size: 3 });
    const [lower, higher] = [user.chartOf('1.0.0', user.older), user.chartOf('3.0.0', user.older)];
    expect((await user.report('check', higher, '--release', user.release)).code).toBe(1);
    expect((await user.upgrade(higher)).stderr).toMatch(GATE);
    expect(await user.report('check', lower, '--release', user.release)).toMatchObject({
      code: 0,
      rules: ['warn field-removed', 'warn helm-downgrade'],
    });
    await succeed(user.upgrade(lower));
    expect(await fieldsOf(user.older)).toEqual(['size']);
  });

  test('a schema that the CRD had before is a return for check, the gate and the webhook alike', async () => {
    const user = story(major);
    const labelled = (crd: any) => ({
      ...crd,
      metadata: { ...crd.metadata, labels: { 'app.kubernetes.io/version': '1' } },
    });
    const first = user.chartOf('1.0.0', labelled(user.older));
    await user.install(first);
    await succeed(user.upgrade(user.chartOf('1.0.0', labelled(user.newer))));
    await eventually(async () =>
      expect((await user.report('check', first, '--release', user.release)).code).toBe(0),
    );
    expect((await succeed(user.upgrade(first))).stderr).toContain('a schema that it had before');
  });

  test('a token that the gate took holds for a forced upgrade, though a hook changes the CRD meanwhile', async () => {
    const user = story(major);
    await user.install(user.chartOf('1.0.0', user.newer));
    await user.populate(user.newer);
    const certificates = hook(user.release, ['make-certificate']);
    const next = user.chartOf('2.0.0', user.older, certificates.files);
    const { stderr } = await user.upgrade(next, ...user.force, '--cleanup-on-fail');
    expect(stderr).toMatch(GATE);
    expect(await user.state()).toEqual({ history: ['1 deployed'], applied: '1.0.0' });

    await succeed(user.runPrinted(stderr, 'kubectl annotate'));
    const rename = { spec: { names: { categories: ['renamed'] } } };
    await Promise.all([
      succeed(user.upgrade(next, ...user.force, '--cleanup-on-fail')),
      certificates.play(() => ok(plane.api('PATCH', crdPath(user.newer), rename))),
    ]);
    expect(await fieldsOf(user.older)).toEqual(['size']);
  });

  test('an atomic install that would prune what it adopts stops before it has adopted anything', async () => {
    const user = story(major);
    const { files, owners } = await byHand(user);
    const chart = user.chartOf('1.0.0', user.older, files);
    const { stderr } = await user.helm('install', user.release, chart, '--take-ownership', user.atomic);
    expect(stderr).toMatch(GATE);
    expect(await owners()).toEqual([undefined, undefined, undefined]);
    expect((await plane.stored(user.newer, 'cart')).spec.color).toBe('red');
  });

  test('where the gate is not asked, such an adoption is saved and not refused, and only the adoption', async () => {
    const user = story(major);
    const { files, owners } = await byHand(user);
    const skipped = ['--namespace', 'kube-system'];
    const [claim, object] = files['templates/data.yaml'];
    const data = [
      { ...claim, metadata: { ...claim.metadata, namespace: 'default' } },
      { ...object, spec: { size: 3 } },
    ];
    const chartOf = (version: string, crd: object) =>
      user.chartOf(version, crd, { 'templates/data.yaml': data });
    const { stderr } = await user.install(
      chartOf('1.0.0', user.older),
      ...skipped,
      '--take-ownership',
      user.atomic,
      ...user.overrule,
    );
    expect(stderr).toMatch(/skips namespace kube-system: field-removed.*default\/cart[^]*saved snapshot/);
    expect(await owners()).toEqual([user.release, user.release, user.release]);
    const next = await user.upgrade(chartOf('2.0.0', user.crdWith({ spec: objectOf({}) })), ...skipped);
    expect(next.stderr).toMatch(/denied the request.*would lose data/);
  });

  test('a rollback by token is told in five lines, and recorded once', async () => {
    const user = story(major);
    const fields = ['a', 'b', 'c', 'd', 'e', 'f'];
    const wide = user.crdWith({
      spec: objectOf(Object.fromEntries([['size', 'integer'], ...fields.map((name) => [name, 'string'])])),
    });
    await user.install(user.chartOf('1.0.0', user.older));
    await succeed(user.upgrade(user.chartOf('2.0.0', wide)));
    await eventually(async () => {
      const object = testObject(wide, 'probe', { a: 'x' });
      return (await ok(plane.api('POST', `${objectPath(wide)}?dryRun=All`, object))).spec.a === 'x';
    });
    await user.populate(wide, Object.fromEntries(fields.map((name) => [name, 'x'])));
    const rollback = () => user.helm('rollback', user.release, '1');
    await succeed(user.runPrinted((await rollback()).stderr, 'kubectl annotate'));
    const { stderr } = await succeed(rollback());
    expect([stderr.match(/crd-guard: /g)?.length, stderr.match(/saved snapshot/g)?.length]).toEqual([5, 1]);
    const history = ['history', '-o', 'json', '--crd', wide.metadata.name, '--kubeconfig', plane.kubeconfig];
    await eventually(async () => {
      const { findings } = JSON.parse((await runCli(history)).stdout);
      expect(
        findings.map(({ allowed, passages }: any) => [allowed, ...passages.map(({ by }: any) => by)]),
      ).toEqual(fields.map(() => [1, 'token']));
    });
  });

  test('a paused rollback is told in five lines too', async () => {
    const user = story(major);
    const fields = ['a', 'b', 'c', 'd', 'e', 'f'];
    const all = (value: string) => Object.fromEntries(fields.map((name) => [name, value]));
    const wide = user.crdWith({ spec: objectOf({ size: 'integer', ...all('string') }) });
    await user.install(user.chartOf('1.0.0', user.older));
    await succeed(user.upgrade(user.chartOf('2.0.0', wide)));
    await eventually(async () => {
      const object = testObject(wide, 'probe', { a: 'x' });
      return (await ok(plane.api('POST', `${objectPath(wide)}?dryRun=All`, object))).spec.a === 'x';
    });
    await user.populate(wide, all('x'));
    await succeed(
      runCli(['pause', '--for', '10m', '--crd', wide.metadata.name, '--kubeconfig', plane.kubeconfig]),
    );
    const { stderr } = await succeed(user.helm('rollback', user.release, '1'));
    expect(stderr).toMatch(/helm-downgrade[^]*would be denied \(paused/);
    expect([stderr.match(/crd-guard: /g)?.length, stderr.match(/saved snapshot/g)?.length]).toEqual([5, 1]);
  });

  test.for(['upgrade', 'uninstall'])(
    'an %s that deletes a CRD by token names its snapshot once',
    async (how) => {
      const user = story(major);
      await user.install(user.chartOf('1.0.0', user.newer));
      await waitUntilServed(plane, user.newer);
      // An uninstall deletes this before or while it deletes the CRD.
      const own = { 'templates/own.yaml': testObject(user.newer, 'own') };
      await succeed(user.upgrade(user.chartOf('1.1.0', user.newer, own)));
      const without = user.chart('2.0.0', {});
      const { body } = await plane.api('DELETE', `${crdPath(user.newer)}?dryRun=All`);
      const [token] = /crd-guard\.dev\/allow=\w+/.exec(body.message)!;
      await succeed(plane.kubectl(['annotate', 'crd', user.newer.metadata.name, token]));
      const { stderr } = await succeed(
        how === 'upgrade' ? user.upgrade(without) : user.helm('uninstall', user.release),
      );
      expect(stderr.match(/saved snapshot/g), stderr).toHaveLength(1);
    },
  );

  test('a move to crds/ is stopped whole, and passes once the CRDs are kept', async () => {
    const user = story(major);
    const empty = crdReleases(`${user.newer.spec.names.kind}x`, GROUP).newer;
    await user.install(user.chartOf('1.0.0', [user.newer, empty]));
    const expectIntact = await user.populate(user.newer);
    const moved = user.chart('2.0.0', { 'crds/all.yaml': [user.newer, empty] });
    const { stderr } = await user.upgrade(moved);
    expect(stderr).toMatch(GATE);
    expect(await user.state()).toEqual({ history: ['1 deployed'], applied: '1.0.0' });

    await succeed(user.runPrinted(stderr, 'kubectl annotate crd'));
    await succeed(user.upgrade(moved));
    expect((await user.liveCrd(empty)).metadata.deletionTimestamp).toBeUndefined();
    await expectIntact();
  });

  test('a stored version may go if a hook migrates first, and otherwise after the printed migration', async () => {
    const [hooked, plain] = [story(major), story(major)];
    const migration = hook(hooked.release, ['migrate']);
    async function switched(user: typeof plain) {
      const first = user.crdWith(versions('v1', 'v1', 'v2'));
      await user.install(user.chartOf('1.0.0', first));
      await user.populate(first, { size: 3 });
      await succeed(user.upgrade(user.chartOf('2.0.0', user.crdWith(versions('v2', 'v1', 'v2')))));
      return user.crdWith(versions('v2', 'v2'));
    }
    await Promise.all([
      switched(hooked).then(async (last) => {
        const [{ stderr }] = await Promise.all([
          succeed(hooked.upgrade(hooked.chartOf('3.0.0', last, migration.files))),
          migration.play(() =>
            succeed(runCli(['migrate', last.metadata.name, '--kubeconfig', plane.kubeconfig])),
          ),
        ]);
        expect(stderr).toMatch(/stored-version-removed.*unless the release's hook mends it/);
        expect(await plane.storedVersion(last, 'cart')).toBe('v2');
      }),
      switched(plain).then(async (last) => {
        const { stderr } = await plain.upgrade(plain.chartOf('3.0.0', last));
        expect(stderr).toMatch(GATE);
        await succeed(plain.runPrinted(/crd-guard migrate [\w.-]+/.exec(stderr)![0], 'crd-guard'));
        await succeed(plain.upgrade(plain.chartOf('3.0.0', last)));
      }),
    ]);
  });

  test('objects are left to a hook that names their CRD, and not to any other', async () => {
    const user = story(major);
    await user.install(user.chartOf('1.0.0', user.newer));
    await user.populate(user.newer, { size: 3 });
    const strict = user.crdWith({
      spec: { ...objectOf({ size: 'integer', color: 'string' }), required: ['color'] },
    });
    const unrelated = hook(user.release, ['make-certificate']);
    expect((await user.upgrade(user.chartOf('2.0.0', strict, unrelated.files))).stderr).toMatch(GATE);

    const backfill = hook(user.release, ['backfill', strict.metadata.name]);
    await Promise.all([
      succeed(user.upgrade(user.chartOf('2.0.0', strict, backfill.files))),
      backfill.play(() => ok(plane.api('PATCH', objectPath(strict, 'cart'), { spec: { color: 'red' } }))),
    ]);
  });

  test('a rollback past a new storage version passes after the printed commands', async () => {
    const user = story(major);
    const [first, second] = [user.crdWith(versions('v1', 'v1')), user.crdWith(versions('v2', 'v1', 'v2'))];
    await user.install(user.chartOf('1.0.0', first));
    await succeed(user.upgrade(user.chartOf('2.0.0', second)));
    await user.populate(second, { size: 3 });
    const { stderr } = await user.helm('rollback', user.release, '1');
    expect(stderr).toMatch(GATE);
    await succeed(user.runPrinted(stderr, 'kubectl patch'));
    await succeed(user.helm('rollback', user.release, '1', ...user.overrule));
    expect(await plane.storedVersion(first, 'cart')).toBe('v1');
  });

  test('a denied rollback says how to go on once Helm has pruned its revision', async () => {
    const user = story(major);
    const first = user.chartOf('1.0.0', user.older);
    await user.install(first);
    await succeed(user.upgrade(user.chartOf('2.0.0', user.newer)));
    await user.populate(user.newer);
    const rollback = () => user.helm('rollback', user.release, '1', '--history-max=2');
    const { stderr } = await rollback();
    expect(stderr).toMatch(/no longer lists revision 1/);
    await succeed(user.runPrinted(stderr, 'kubectl annotate'));
    expect((await rollback()).stderr).toContain('release has no 1 version');
    await succeed(user.runPrinted(stderr, 'helm upgrade', first));
    expect(await fieldsOf(user.older)).toEqual(['size']);
  });

  test('an uninstall names the objects that go with the release, and calls none of them kept', async () => {
    const user = story(major);
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: user.release } };
    await user.install(user.chartOf('1.0.0', user.newer));
    const expectIntact = await user.populate(user.newer);
    const files = { 'templates/own.yaml': [namespace, testObject(user.newer, 'own')] };
    await succeed(user.upgrade(user.chartOf('1.1.0', user.newer, files)));
    await createObject(plane, user.newer, 'guest', {}, { namespace: user.release });

    const { stderr } = await user.helm('uninstall', user.release);
    expect(stderr).toMatch(
      new RegExp(`all the same.* 2 of 3 objects \\(default/own, ${user.release}/guest\\)`),
    );
    expect(stderr).toContain('the CRD will be kept');
    expect(stderr).not.toMatch(/kept.*(default\/own|guest)/);
    await expectIntact();
    expect(await statusOf(objectPath(user.newer, 'own'))).toBe(404);
    const guest = objectPath(user.newer, 'guest', { namespace: user.release });
    await eventually(async () => (await statusOf(guest)) === 404, { timeoutMs: 120_000 });
  });

  test('an uninstall that takes the conversion Service says so, and its way out works', async () => {
    const user = story(major);
    const { conversion, service } = await conversionBehindService(user.release);
    const crd = user.crdWith(versions('v1', 'v1', 'v2'));
    crd.spec.conversion = conversion;
    await user.install(user.chartOf('1.0.0', crd, { 'templates/service.yaml': service }));
    await user.populate(crd, { size: 3 });

    const { code, stderr } = await user.helm('uninstall', user.release);
    expect(code).toBe(1);
    expect(stderr).toContain(`Service default/${user.release}, so reads will fail`);
    const converted = objectPath(crd, 'cart', { version: 'v2' });
    await eventually(async () => (await statusOf(converted)) === 500);
    await succeed(user.runPrinted(stderr, 'helm rollback'));
    await eventually(() => ok(plane.api('DELETE', converted)));
    await succeed(user.helm('uninstall', user.release));
    await eventually(async () => (await statusOf(crdPath(crd))) === 404);
  });

  test('a conversion Service that neither exists nor comes with the release is warned of', async () => {
    const user = story(major);
    const { conversion, service } = await conversionBehindService(user.release);
    const crd = user.crdWith(versions('v1', 'v1', 'v2'));
    await user.install(user.chartOf('1.0.0', crd));
    const converting = { ...crd, spec: { ...crd.spec, conversion } };
    const without = user.chartOf('2.0.0', converting);
    const complete = user.chartOf('2.0.0', converting, { 'templates/service.yaml': service });
    const checked = async (chart: string) =>
      outputOf(await user.cli(['check', chart, '--release', user.release]));
    expect(await checked(without)).toContain('neither exists nor comes');
    expect(await checked(complete)).not.toContain('Service');
    expect((await succeed(user.upgrade(without))).stderr).toContain('neither exists nor comes');
    expect((await succeed(user.upgrade(complete))).stderr).not.toContain('crd-guard');
    expect((await succeed(user.upgrade(without))).stderr).toContain('leaves the release');
    await succeed(user.helm('uninstall', user.release));
  });

  test('an object that sets a field which its CRD prunes is warned of, whoever has the CRD', async () => {
    const [user, tenant] = [story(major), story(major)];
    await user.install(user.chart('1.0.0', { 'crds/crd.yaml': user.older }));
    await waitUntilServed(plane, user.older);
    const holding = (name: string, spec: object) => ({
      'templates/own.yaml': testObject(user.older, name, spec),
    });
    const next = user.chart('2.0.0', { 'crds/crd.yaml': user.newer, ...holding('own', { color: 'red' }) });
    const { findings } = await user.report('check', next, '--release', user.release);
    expect(findings).toContainEqual(
      expect.objectContaining({ rule: 'manifest-pruned', path: '.spec.color' }),
    );
    expect((await user.upgrade(next)).stderr).toMatch(
      /manifest-pruned v1 \.spec\.color.*stale.*default\/own/,
    );

    const { stderr } = await tenant.install(tenant.chart('1.0.0', holding('guest', { size: 1 })));
    expect(stderr).not.toContain('crd-guard');
    const pruned = await tenant.upgrade(tenant.chart('2.0.0', holding('guest', { size: 1, color: 'red' })));
    expect(pruned.stderr).toMatch(/manifest-pruned v1 \.spec\.color.*default\/guest/);
  });
});

describe('while the guard is down', () => {
  const owned = testCrd({ group: GROUP, kind: 'Owned' });
  beforeAll(async () => {
    const role = { metadata: { name: 'owner' } };
    const { uid } = (await ok(plane.api('POST', ROLES, role))).metadata;
    owned.metadata.ownerReferences = [
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'owner', uid },
    ];
    await installCrd(plane, owned);
    await createObject(plane, owned, 'cart');
    await guard.killAll();
  });

  test.concurrent.for(MAJORS)('Helm %i adopts a CRD that it adds to, and deletes nothing', async (major) => {
    const user = story(major);
    const { files, owners } = await byHand(user, user.older);
    await user.install(
      user.chartOf('1.0.0', user.newer, files),
      '--take-ownership',
      user.atomic,
      ...user.overrule,
    );
    expect(await owners()).toEqual([user.release, user.release, user.release]);
    // Once it is the release's, its schema waits for the guard like any other.
    const { stderr } = await user.upgrade(user.chartOf('2.0.0', user.older, files));
    expect(stderr).toContain('failed calling webhook "changes.crd-guard.dev"');
  });

  test.concurrent(
    "the fail-open label lets a person's deletion through, and never the collector's",
    async () => {
      const refusals = async () => {
        const metrics: string = await ok(plane.api('GET', '/metrics'));
        const [, count] =
          /webhook_rejection_count\{error_type="calling_webhook_error".*operation="DELETE".*\} (\d+)/.exec(
            metrics,
          ) ?? [];
        return Number(count ?? 0);
      };
      await succeed(plane.kubectl(['label', 'crd', owned.metadata.name, 'crd-guard.dev/fail-open=true']));
      const before = await refusals();
      await ok(plane.api('DELETE', `${ROLES}/owner`));
      await eventually(async () => (await refusals()) >= before + 2);
      expect((await plane.stored(owned, 'cart')).metadata.name).toBe('cart');
      await ok(plane.api('DELETE', crdPath(owned)));
    },
  );
});
