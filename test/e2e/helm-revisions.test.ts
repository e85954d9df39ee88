// Failed revisions, reinstalls and hooks, with a gate that is told how each revision ends.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  registerWebhook,
  startControlPlane,
  startGuard,
  succeed,
  type ControlPlane,
  type Guard,
} from '../harness/index.ts';
import { crdReleases, FAILS } from '../helm/charts.ts';
import { helmUser, outputOf, tokenIn } from '../helm/user.ts';

const asHook = (crd: any, events: string) => ({
  'templates/hook.yaml': { ...crd, metadata: { ...crd.metadata, annotations: { 'helm.sh/hook': events } } },
});

let plane: ControlPlane;
let guard: Guard;
beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard, { helm: true, overrides: { timeoutSeconds: 30 } });
});
afterAll(() => Promise.all([guard?.stop(), plane?.stop()]));

describe.concurrent.each([3, 4] as const)('Helm %i', (major) => {
  test('a CRD that a failed revision added is dropped by a rollback, and not by an upgrade', async () => {
    const user = helmUser(plane, major);
    const { newer } = crdReleases();
    const without = user.chart('1.0.0', {});
    await user.install(without);
    expect((await user.upgrade(user.chart('2.0.0', { 'templates/crd.yaml': newer, ...FAILS }))).code).toBe(1);
    const expectIntact = await user.populate(newer);
    expect((await user.helm('rollback', user.release, '1')).stderr).toMatch(/validate-helm.*\n.*crd-deleted/);
    expect((await user.report('check', without, '--release', user.release)).code).toBe(0);
    await succeed(user.upgrade(without));
    await succeed(user.upgrade(without));
    await expectIntact();
  });

  test('a downgrade that failed is still a downgrade when it is tried again', async () => {
    const user = helmUser(plane, major);
    const files = { 'templates/crd.yaml': crdReleases().newer };
    await user.install(user.chart('2.0.0', files));
    expect((await user.upgrade(user.chart('1.0.0', { ...files, ...FAILS }))).code).toBe(1);
    const again = user.chart('1.0.0', files);
    expect((await user.report('check', again, '--release', user.release)).rules).toEqual([
      'warn helm-downgrade',
    ]);
    expect((await succeed(user.upgrade(again))).stderr).toMatch(/helm-downgrade.*from 2\.0\.0 to 1\.0\.0/);
  });

  test.for([
    ['works', {}],
    ['fails', FAILS],
  ] as const)('a CRD that outlived an uninstall is no part of a later install that %s', async ([, files]) => {
    const user = helmUser(plane, major);
    const { newer } = crdReleases();
    await user.install(user.chart('1.0.0', { 'templates/crd.yaml': newer }));
    const expectIntact = await user.populate(newer);
    expect((await user.helm('uninstall', user.release)).code).toBe(1);
    await succeed(plane.kubectl(['delete', 'secret', '-l', `owner=helm,name=${user.release}`]));

    const install = await user.helm('install', user.release, user.chart('1.0.0', files));
    expect(install.code).toBe(files === FAILS ? 1 : 0);
    expect(outputOf(await succeed(user.upgrade(user.chart('1.1.0', {}))))).not.toContain('crd-guard');
    await expectIntact();
  });

  test('a release that is forgotten after a refused uninstall takes its CRD back', async () => {
    const user = helmUser(plane, major);
    const { newer } = crdReleases();
    const chart = user.chart('1.0.0', { 'templates/crd.yaml': newer });
    await user.install(chart);
    const expectIntact = await user.populate(newer);
    expect((await user.helm('uninstall', user.release)).stderr).toContain('failed to delete release');
    await succeed(plane.kubectl(['delete', 'secret', '--selector', `owner=helm,name=${user.release}`]));
    expect(outputOf(await user.install(chart))).not.toContain('crd-guard');
    await expectIntact();
  });

  test('the downgrade of a chart with no CRDs passes in silence', async () => {
    const user = helmUser(plane, major);
    await user.install(user.chart('2.0.0', {}));
    expect(outputOf(await succeed(user.upgrade(user.chart('1.0.0', {}))))).not.toContain('crd-guard');
  });

  test('a CRD in an upgrade hook is overwritten by Helm 4, and fails the upgrade under Helm 3', async () => {
    const user = helmUser(plane, major);
    const { older, newer } = crdReleases();
    await user.install(user.chart('1.0.0', asHook(newer, 'pre-install,pre-upgrade')));
    const expectIntact = await user.populate(newer);
    const pruning = user.chart('2.0.0', asHook(older, 'pre-install, pre-upgrade'));
    const check = await user.report('check', pruning, '--release', user.release);
    const { stderr } = await user.upgrade(pruning);
    await expectIntact();
    expect(check).toMatchObject(
      major === 3
        ? { code: 0, crds: [{ note: 'its hook will fail, as the CRD exists' }] }
        : { code: 1, changes: ['update'], rules: ['deny field-removed'] },
    );
    expect(stderr).toContain(major === 3 ? 'already exists' : 'field-removed');
    if (major === 3) return;
    expect((await user.state()).history).toEqual(['1 deployed']);
    await user.annotate(newer, tokenIn(stderr));
    await succeed(user.upgrade(pruning));
    expect((await user.liveCrd(older)).spec.versions[0].schema).toEqual(older.spec.versions[0].schema);
  });

  test('a CRD in an install hook goes stale, apply upgrades it, and Helm never deletes it', async () => {
    const user = helmUser(plane, major);
    const { older, newer } = crdReleases();
    const first = user.chart('1.0.0', asHook(older, 'pre-install'));
    expect(await user.report('apply', first)).toMatchObject({
      crds: [{ change: 'create', note: 'left to Helm' }],
    });
    await user.install(first);
    const expectIntact = await user.populate(older, { size: 3 });
    const next = user.chart('2.0.0', asHook(newer, 'pre-install'));
    expect((await succeed(user.upgrade(next))).stderr).toMatch(/crd-stale.*install hook/);
    expect(await user.report('apply', next, '--release', user.release)).toMatchObject({
      code: 0,
      outcome: 'Applied 1 CRD.',
    });
    expect(outputOf(await succeed(user.upgrade(next)))).not.toContain('crd-guard');
    await succeed(user.upgrade(user.chart('3.0.0', {})));
    await expectIntact();
  });
});
