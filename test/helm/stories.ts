// What happens to the CRDs of real charts, played with the release gate on, or with the CRD webhook alone.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  installCrd,
  registerWebhook,
  startControlPlane,
  startGuard,
  succeed,
  uniqueName,
  type ControlPlane,
  type Guard,
  type HelmMajor,
} from '../harness/index.ts';
import { crdReleases, kept, onlyIf } from './charts.ts';
import { helmUser, outputOf, tokenIn } from './user.ts';

/** The least that the gate can be sent: it is never told how a revision ended. */
const ONLY_STARTS = `request.resource.resource != 'secrets' || request.operation == 'CREATE' || object.metadata.labels.status == 'uninstalling'`;

export function playStories(major: HelmMajor, gate: boolean) {
  let plane: ControlPlane;
  let guard: Guard;
  beforeAll(async () => {
    plane = await startControlPlane();
    guard = await startGuard({ plane });
    const overrides = { timeoutSeconds: 30, matchConditions: [{ name: 'starts', expression: ONLY_STARTS }] };
    await registerWebhook(plane, guard, { helm: gate, overrides });
  });
  afterAll(() => Promise.all([guard?.stop(), plane?.stop()]));

  /** The upgrade would delete the CRD. */
  async function expectDeletionStopped(user: ReturnType<typeof helmUser>, chart: string, ...args: string[]) {
    const before = await user.state();
    const check = await user.report('check', chart, '--release', user.release, ...args);
    expect(check).toMatchObject({ code: 1, changes: ['delete'], rules: ['deny crd-deleted'] });
    const upgrade = await user.upgrade(chart, ...args);
    // Helm 3 passes over a deletion that fails.
    expect(upgrade.code).toBe(gate || major === 4 ? 1 : 0);
    if (!gate) return;
    expect(upgrade.stderr).toMatch(/crd-deleted.*default\/cart[^]*helm\.sh\/resource-policy=keep/);
    expect(await user.state()).toEqual(before);
  }

  describe.concurrent(`Helm ${major}, gate ${gate ? 'on' : 'off'}`, () => {
    test('CRDs in templates/: an older version or a rollback that prunes is refused, until allowed', async () => {
      const user = helmUser(plane, major);
      const { older, newer } = crdReleases();
      const oldChart = user.chart('1.0.0', { 'templates/crd.yaml': older });
      await user.install(oldChart);
      const up = await succeed(user.upgrade(user.chart('2.0.0', { 'templates/crd.yaml': newer })));
      expect(outputOf(up)).not.toContain('crd-guard');
      const expectIntact = await user.populate(newer);

      const check = await user.report('check', oldChart, '--release', user.release);
      expect(check).toMatchObject({ code: 1, rules: ['deny field-removed', 'warn helm-downgrade'] });
      const refusals = [await user.upgrade(oldChart), await user.helm('rollback', user.release, '1')];
      expect(refusals.map(({ code }) => code)).toEqual([1, 1]);
      expect(refusals[0]!.stderr).toMatch(/field-removed v1 \.spec\.color.*default\/cart/);
      await expectIntact();
      if (!gate) return;

      for (const { stderr } of refusals) expect(stderr).toMatch(/helm-downgrade.*from 2\.0\.0 to 1\.0\.0/);
      expect(await user.state()).toEqual({ history: ['1 superseded', '2 deployed'], applied: '2.0.0' });
      // The gate's token has to pass the CRD webhook too.
      await user.annotate(newer, tokenIn(refusals[1]!.stderr));
      await succeed(user.helm('rollback', user.release, '1'));
      expect((await user.liveCrd(older)).spec.versions).toMatchObject(older.spec.versions);
    });

    test('CRDs in templates/: a harmless older version is only warned of', async () => {
      const user = helmUser(plane, major);
      const { newer } = crdReleases();
      // With the gate off, only a label can tell.
      const labelled = (version: string) => ({
        'templates/crd.yaml': gate
          ? newer
          : { ...newer, metadata: { ...newer.metadata, labels: { 'helm.sh/chart': `shop-${version}` } } },
      });
      await user.install(user.chart('1.10.0', labelled('1.10.0')));
      const expectIntact = await user.populate(newer);
      const { stderr } = await succeed(user.upgrade(user.chart('1.9.0', labelled('1.9.0'))));
      expect(stderr).toMatch(/helm-downgrade.*from 1\.10\.0 to 1\.9\.0/);
      await expectIntact();
    });

    test('CRDs move to a chart of their own', async () => {
      const user = helmUser(plane, major);
      const { newer } = crdReleases();
      const app = user.chart('1.0.0', { 'templates/crd.yaml': onlyIf('not .Values.external', newer) });
      await user.install(app);
      const expectIntact = await user.populate(newer);
      await expectDeletionStopped(user, app, '--set', 'external=true');

      await user.annotate(newer, 'helm.sh/resource-policy=keep');
      await succeed(user.upgrade(app, '--set', 'external=true'));
      const heir = uniqueName('crds');
      const crdChart = user.chart('1.0.0', { 'templates/crd.yaml': kept(newer) }, { name: 'shop-crds' });
      const { stderr } = await succeed(user.helm('install', heir, crdChart, '--take-ownership'));
      expect(stderr).toContain(`owner-changed: release default/${heir} takes the CRD over`);
      await succeed(user.helm('uninstall', user.release));
      expect((await user.liveCrd(newer)).metadata.annotations['meta.helm.sh/release-name']).toBe(heir);
      await expectIntact();
    });

    test('the old release drops a CRD that another has already taken', async () => {
      const user = helmUser(plane, major);
      const { newer } = crdReleases();
      await user.install(user.chart('1.0.0', { 'templates/crd.yaml': newer }));
      const expectIntact = await user.populate(newer);
      const crdChart = user.chart('1.0.0', { 'templates/crd.yaml': newer }, { name: 'shop-crds' });
      await succeed(user.helm('install', uniqueName('crds'), crdChart, '--take-ownership'));
      await expectDeletionStopped(user, user.chart('2.0.0', {}));
      expect((await user.liveCrd(newer)).metadata.deletionTimestamp).toBeUndefined();
      await expectIntact();
    });

    test('a chart moves its CRDs to crds/', async () => {
      const user = helmUser(plane, major);
      const { older, newer } = crdReleases();
      await user.install(user.chart('1.0.0', { 'templates/crd.yaml': older }));
      const expectIntact = await user.populate(older, { size: 3 });
      const moved = user.chart('2.0.0', { 'crds/crd.yaml': newer });
      await expectDeletionStopped(user, moved);

      await user.annotate(older, 'helm.sh/resource-policy=keep');
      expect(await user.report('apply', moved, '--release', user.release)).toMatchObject({
        code: 0,
        rules: [],
      });
      expect(outputOf(await succeed(user.upgrade(moved)))).not.toContain('crd-guard');
      expect((await user.liveCrd(newer)).spec.versions).toMatchObject(newer.spec.versions);
      await expectIntact();
    });

    test('CRDs in crds/ go stale, and apply brings them up to date', async () => {
      const user = helmUser(plane, major);
      const { older, newer } = crdReleases();
      const added = crdReleases('Gadget', older.spec.group).newer;
      await user.install(user.chart('1.0.0', { 'crds/all.yaml': older }));
      const expectIntact = await user.populate(older, { size: 3 });
      const next = user.chart('2.0.0', { 'crds/all.yaml': [newer, added] });

      const { stderr } = await succeed(user.upgrade(next));
      expect(/crd-stale.*crd-guard apply REPO\/shop --version 2\.0\.0/.test(stderr)).toBe(gate);
      expect(await user.report('check', next, '--release', user.release)).toMatchObject({
        code: 0,
        changes: ['leave stale', 'leave stale'],
        rules: ['warn crd-stale', 'warn crd-stale'],
      });
      expect(await user.report('apply', next)).toMatchObject({ code: 0, changes: ['create', 'update'] });
      expect((await user.liveCrd(newer)).spec.versions).toMatchObject(newer.spec.versions);
      expect(outputOf(await succeed(user.upgrade(next)))).not.toContain('crd-guard');
      await expectIntact();
    });

    test.for([
      ['.Capabilities', (crd: any) => `not (.Capabilities.APIVersions.Has "${crd.spec.group}/v1")`],
      [
        'lookup',
        (crd: any) =>
          `not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "${crd.metadata.name}")`,
      ],
    ] as const)('a chart renders its CRDs only when %s finds none', async ([, isAbsent]) => {
      const user = helmUser(plane, major);
      const { newer } = crdReleases();
      const chart = user.chart('1.0.0', { 'templates/crd.yaml': onlyIf(isAbsent(newer), newer) });
      await user.install(chart);
      const expectIntact = await user.populate(newer);
      await expectDeletionStopped(user, chart);
      expect((await user.liveCrd(newer)).metadata.deletionTimestamp).toBeUndefined();
      await expectIntact();
    });

    test("a chart is installed where some of one file's CRDs exist", async () => {
      const user = helmUser(plane, major);
      const group = crdReleases().older.spec.group;
      const [absent, byHand, byHelm] = ['Alert', 'Bucket', 'Chart'].map((kind) => crdReleases(kind, group));
      await installCrd(plane, byHand!.newer);
      await user.install(user.chart('1.0.0', { 'templates/crd.yaml': byHelm!.older }));
      const expectIntact = await user.populate(byHand!.newer);
      const files = { 'templates/all.yaml': [absent!.newer, byHand!.older, byHelm!.newer] };
      const chart = user.chart('1.0.0', files, { name: 'gitops' });
      const name = uniqueName('gitops');

      const check = await user.report('check', chart, '--release', name);
      expect(check).toMatchObject({ code: 1, rules: ['deny field-removed', 'warn owner-changed'] });
      const note = 'Helm refuses it without --take-ownership';
      expect(check.crds).toMatchObject([
        { change: 'create', owner: null },
        { change: 'update', owner: expect.stringMatching(/^field manager /), note },
        { change: 'update', owner: `release default/${user.release}`, note },
      ]);
      const install = await user.helm('install', name, chart, '--take-ownership');
      // Helm 4 stops at its own conflict with the other field manager, unless the gate comes first.
      expect(install.stderr).toMatch(gate || major === 3 ? /field-removed/ : /conflict/);
      expect((await user.helm('status', name)).code).toBe(gate ? 1 : 0);
      await expectIntact();
    });

    test("an older chart's crds/ is installed over newer CRDs", async () => {
      const user = helmUser(plane, major);
      const { older, newer } = crdReleases();
      await user.install(user.chart('2.0.0', { 'crds/crd.yaml': newer }));
      const expectIntact = await user.populate(newer);
      const oldChart = user.chart('1.0.0', { 'crds/crd.yaml': older });
      const second = uniqueName('second');

      const check = await user.report('check', oldChart, '--release', second);
      const install = await user.helm('install', second, oldChart);
      // Helm 4 overwrites the CRDs before it creates the release, and Helm 3 leaves them.
      const expected =
        major === 4
          ? { code: 1, change: 'update', rules: ['field-removed'] }
          : { code: 0, change: 'leave stale', rules: gate ? ['crd-stale'] : [] };
      expect(check).toMatchObject({ code: expected.code, changes: [expected.change] });
      expect(check.findings[0]).toMatchObject({ rule: 'field-removed', path: '.spec.color' });
      expect(install.code).toBe(expected.code);
      expect([...new Set(install.stderr.match(/field-removed|crd-stale/g))]).toEqual(expected.rules);
      await expectIntact();
    });

    test('an uninstall leaves CRDs that have objects', async () => {
      const user = helmUser(plane, major);
      const [used, marked, empty, plain] = ['Used', 'Marked', 'Empty', 'Plain'].map(
        (kind) => crdReleases(kind).newer,
      );
      await user.install(
        user.chart('1.0.0', { 'templates/all.yaml': [used, kept(marked), empty], 'crds/a.yaml': plain }),
      );
      const expectIntact = await user.populate(used);
      const { code, stderr } = await user.helm('uninstall', user.release);
      expect(code).toBe(1);
      await expectIntact();
      if (!gate) return;
      expect(stderr).toMatch(/useds.*will be kept, as the guard refuses.*default\/cart/);
      expect(stderr).toMatch(/markeds.*will be kept.*helm\.sh\/resource-policy/);
      expect(stderr).toMatch(/plains.*will be kept.*crds\//);
      expect(stderr).not.toContain('emptys');
    });
  });
}
