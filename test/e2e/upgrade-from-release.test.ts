// An installation of the last release, with state that it wrote itself in every ConfigMap, is upgraded to this one.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CHART, installChart, type Release } from '../harness/chart.ts';
import { harmfulRelease, installUsedCrd, tryUpdate, waitUntilEnforcing } from '../harness/chart-traffic.ts';
import {
  CLI,
  type ControlPlane,
  createObject,
  eventually,
  installCrd,
  ok,
  run,
  runCli,
  startControlPlane,
  succeed,
  testCrd,
  updateCrd,
} from '../harness/index.ts';
import { buildReleased, hasReleased, RELEASED } from '../harness/released.ts';
import { overwriteState } from '../harness/replicas.ts';
import { crdReleases } from '../helm/charts.ts';
import { releaseReview } from '../helm/secrets.ts';
import { helmUser } from '../helm/user.ts';
import { handTrim, rewrite, switchTo, widgets } from './migration/support.ts';

const CONFIG_MAPS = '/api/v1/namespaces/crd-guard/configmaps';
const STATE = ['history', 'pause', 'releases', 'schemas', 'watermarks'].map((name) => `crd-guard-${name}`);
const policy = {
  exceptions: [{ crd: '*.excepted.example.com', rule: 'field-removed', reason: 'Only tests' }],
};

const isAvailable = await hasReleased();
if (!isAvailable) {
  console.warn(
    `Left out: the upgrade from ${RELEASED}, which this clone lacks. Run \`git fetch --unshallow\`.`,
  );
}

describe.runIf(isAvailable)(`an installation of ${RELEASED}`, () => {
  let plane: ControlPlane;
  let released: Awaited<ReturnType<typeof buildReleased>>;
  let made: Awaited<ReturnType<typeof makeState>>;
  let state: Record<string, any>;
  const readState = async (name: string) => (await ok(plane.api('GET', `${CONFIG_MAPS}/${name}`))).data;

  async function makeState() {
    const [used, paused, excepted, migrated] = await Promise.all([
      installUsedCrd(plane),
      installCrd(plane, testCrd({ group: 'paused.example.com' })),
      installCrd(plane, testCrd({ group: 'some.excepted.example.com' })),
      widgets(plane, 1),
    ]);
    expect((await updateCrd(plane, harmfulRelease(used))).status).toBe(403);
    const pause = ['pause', '--for=1h', '--reason=before the upgrade', '--crd=*.paused.example.com'];
    await succeed(run(process.execPath, [released.cli, ...pause, '--kubeconfig', plane.kubeconfig]));
    await switchTo(plane, migrated.crd, 'v2');

    const user = helmUser(plane, 3);
    const { older, newer } = crdReleases();
    await user.install(user.chart('1.0.0', { 'templates/crd.yaml': older }));
    await succeed(user.upgrade(user.chart('2.0.0', { 'templates/crd.yaml': newer })));
    await eventually(() => createObject(plane, newer, 'cart', { size: 1 }));

    await eventually(async () =>
      expect((await readState('crd-guard-watermarks')).state).toContain('"watermark"'),
    );
    await rewrite(plane, migrated.crd, migrated.names);
    return { used, paused, excepted, migrated: migrated.crd, release: user.release, older, newer };
  }

  beforeAll(async () => {
    [plane, released] = await Promise.all([startControlPlane(), buildReleased()]);
    const first = await installChart(plane, { ...released, values: { releaseGate: { enabled: true } } });
    const replica = await first.startReplica();
    made = await makeState();
    // It writes what is still to be written.
    await replica.terminate();
    state = Object.fromEntries(await Promise.all(STATE.map(async (name) => [name, await readState(name)])));
    await first.uninstall();
  });
  afterAll(async () => {
    await plane?.stop();
    released?.remove();
  });

  async function expectStateInUse(guard: Release, isGated: boolean) {
    const { used, paused, excepted, migrated, release, older, newer } = made;
    const replica = await guard.startReplica();
    await waitUntilEnforcing(plane, used);
    const warningsOn = (crd: any, next: any) =>
      eventually(async () => {
        const reply = await tryUpdate(plane, crd, next);
        await ok(reply);
        return reply.warnings.join('\n');
      });
    expect(await warningsOn(paused, harmfulRelease(paused))).toContain('paused: before the upgrade');
    expect(await warningsOn(excepted, harmfulRelease(excepted))).toContain('Only tests');
    expect(await warningsOn(newer, older)).toContain('a schema that it had before');
    await eventually(() => ok(handTrim(plane, migrated, 'v2', '?dryRun=All')));
    const { stdout } = await succeed(runCli(['history', '-o', 'json', '--kubeconfig', plane.kubeconfig]));
    expect(JSON.parse(stdout).findings).toContainEqual(
      expect.objectContaining({ crd: used.metadata.name, rule: 'field-removed', denied: 1 }),
    );

    expect(await guard.webhooks()).toHaveLength(isGated ? 3 : 2);
    const { object } = releaseReview({ name: release, revision: 3, manifest: [older] }).request;
    await eventually(async () => {
      const { warnings } = await plane.api('POST', '/api/v1/namespaces/default/secrets?dryRun=All', object);
      expect(warnings.join().includes('goes down from 2.0.0 to 1.0.0')).toBe(isGated);
    });
    expect((await replica.request('/metrics')).text).not.toMatch(/^crd_guard_state_errors_total.* [1-9]/m);
  }

  test.for([
    { helm: 3, by: '--reuse-values', gate: undefined, isGated: false },
    { helm: 4, by: '--reuse-values', gate: true, isGated: true },
    { helm: 3, by: 'a values file', gate: undefined, isGated: true },
    { helm: 4, by: 'a values file', gate: false, isGated: false },
  ] as const)(
    'upgrades with Helm $helm and $by; releaseGate.enabled $gate gives $isGated',
    async ({ helm, by, gate, isGated }, { onTestFinished }) => {
      for (const name of STATE) await overwriteState(plane, 'crd-guard', name, { data: state[name] });
      const values = { policy, releaseGate: { enabled: gate } };
      const guard = await installChart(plane, { ...released, helm, values });
      onTestFinished(() => guard.uninstall());
      const old = await guard.startReplica();

      const reuses = by === '--reuse-values';
      const { stdout } = await guard.upgrade(reuses ? {} : values, {
        chart: CHART,
        cli: CLI,
        flags: reuses ? [by] : [],
      });
      expect(stdout.includes('--set releaseGate.enabled=true')).toBe(!isGated);
      // The old pods serve until the new ones are ready.
      await waitUntilEnforcing(plane, made.used);
      // The API server takes up to a second to use the new admission policy, which is less than a pod takes to start.
      await eventually(async () => {
        const body = { metadata: { name: 'crd-guard-problems' } };
        const { token } = guard.account;
        return (await plane.api('POST', `${CONFIG_MAPS}?dryRun=All`, body, { token })).status !== 403;
      });
      await old.kill();
      await expectStateInUse(guard, isGated);
    },
  );
});
