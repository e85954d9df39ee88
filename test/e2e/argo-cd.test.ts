// One story, in order: each test starts where the one before it ended.
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startArgoCd, whyNoArgoCd } from '../deploy/argo-cd.ts';
import { recipesUnder } from '../deploy/recipes.ts';
import { liveFields, operatorVersion, populate } from '../deploy/shop.ts';
import { CHART, READER_ROLE, runPods, WEBHOOK_CONFIGURATION } from '../harness/chart.ts';
import {
  crdPath,
  eventually,
  freePort,
  objectPath,
  ok,
  run,
  runCli,
  startControllerManager,
  startControlPlane,
  succeed,
} from '../harness/index.ts';
import { crdReleases, writeChart } from '../helm/charts.ts';

const [guardApplication] = recipesUnder('Argo CD').map((text) => load(text));
const [earlierWave, kustomization] = recipesUnder('Hold the operator back').map((text) => load(text));

// Each shop's 2.0.0 loses `.spec.color`, and its 3.0.0 has no CRD.
const shops = {
  plain: crdReleases(),
  annotated: { ...crdReleases(), annotations: earlierWave.metadata.annotations },
  shop: { ...crdReleases(), isKustomized: true, syncOptions: ['ServerSideApply=true'] },
};
const names = Object.keys(shops);
const SHOP = 'shop';
const crd = shops[SHOP].newer;

const problem = await whyNoArgoCd();
if (problem) console.error(`Left out: the tests with Argo CD. ${problem}`);

describe.skipIf(problem)('Argo CD', () => {
  let plane, argo, pods, repoURL;

  async function writeRepository() {
    const folder = join(plane.dir, 'repository');
    mkdirSync(folder);
    const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
    const env = { HOME: plane.dir, GIT_DIR: undefined, GIT_INDEX_FILE: undefined, GIT_WORK_TREE: undefined };
    const git = (...args) => succeed(run('git', [...identity, ...args], { cwd: folder, env }));
    await git('init');
    cpSync(CHART, join(folder, 'charts', 'crd-guard'), { recursive: true });
    for (const [version, release] of [['1.0.0', 'newer'], ['2.0.0', 'older'], ['3.0.0']]) {
      for (const [name, { annotations, isKustomized, [release]: its }] of Object.entries(shops)) {
        const files = its && { 'crds/widgets.yaml': { ...its, metadata: { ...its.metadata, annotations } } };
        rmSync(join(folder, name), { recursive: true, force: true });
        // Where Kustomize finds a chart, it downloads none.
        const chart = join(folder, name, isKustomized ? `charts/shop-${version}/shop` : '');
        cpSync(writeChart(plane.dir, { version, files: { 'values.yaml': {}, ...files } }), chart, {
          recursive: true,
        });
        if (!isKustomized) continue;
        kustomization.helmCharts[0].version = version;
        writeFileSync(join(folder, name, 'kustomization.yaml'), dump(kustomization));
      }
      await git('add', '--all');
      await git('commit', '--message', version);
      await git('tag', `release-${version}`);
    }
    return `file://${folder}`;
  }

  const moveTo = (name, version) =>
    argo.patch(name, { spec: { source: { targetRevision: `release-${version}` } } });
  const versionOf = (name) => operatorVersion(plane, 'default', name);
  const untilRunning = (name, version) =>
    argo.until(name, async ({ operation, status }) => {
      expect(
        [await versionOf(name), operation, status?.sync?.status],
        JSON.stringify([name, status?.conditions, status?.resources, status?.operationState?.message]),
      ).toEqual([version, undefined, 'Synced']);
    });
  /** Tries again, since on a busy machine a review can run out of time. */
  const syncUntil = (name, expected) =>
    eventually(
      async () => {
        const state = await argo.sync(name);
        expect(state).toMatchObject(expected);
        return state;
      },
      { timeoutMs: 90_000 },
    );
  const DENIED = {
    phase: 'Failed',
    message: expect.stringMatching(/field-removed v1 \.spec\.color.*default\/cart/),
  };

  beforeAll(async () => {
    plane = await startControlPlane();
    [argo, repoURL] = await Promise.all([startArgoCd(plane), writeRepository()]);
  });
  afterAll(() => plane?.stop());

  test("installs the guard's chart, and neither sees nor undoes what the guard fills in", async () => {
    const { spec } = guardApplication;
    spec.destination.server = plane.url;
    spec.source.repoURL = repoURL;
    // Only root may listen on the Service's usual port.
    spec.source.helm.valuesObject.service = { port: await freePort() };
    await argo.create(guardApplication);
    await argo.until('crd-guard', ({ status }) =>
      expect(status).toMatchObject({ operationState: { phase: 'Succeeded' } }),
    );
    pods = await runPods(plane);
    plane.onStop(pods.stop);
    await pods.startReplica();

    const maintained = async () => ({
      clientConfigs: (await ok(plane.api('GET', WEBHOOK_CONFIGURATION))).webhooks.map(
        (it) => it.clientConfig,
      ),
      rules: (await ok(plane.api('GET', READER_ROLE))).rules,
      identity: (await ok(plane.api('GET', '/api/v1/namespaces/crd-guard/secrets/crd-guard-identity'))).data,
    });
    await eventually(async () =>
      expect(JSON.stringify(await maintained())).toMatch(/caBundle.*argoproj\.io/),
    );
    const before = await maintained();
    // Stopped, so that it cannot repair what a sync wipes.
    await pods.killAll();
    for (const syncOptions of [[], ['ServerSideApply=true']]) {
      await argo.patch('crd-guard', { spec: { syncPolicy: { syncOptions } } });
      expect((await argo.refresh('crd-guard')).status.sync.status).toBe('Synced');
      expect(await argo.sync('crd-guard')).toMatchObject({ phase: 'Succeeded' });
      expect(await maintained()).toEqual(before);
    }
    await pods.startReplica();
  });

  test('installs charts with CRDs', async () => {
    await Promise.all(
      Object.entries(shops).map(async ([name, { syncOptions, newer }]) => {
        await argo.create({
          ...guardApplication,
          metadata: { ...guardApplication.metadata, name },
          spec: {
            project: 'default',
            destination: { server: plane.url, namespace: 'default' },
            source: { repoURL, path: name, targetRevision: 'release-1.0.0' },
            syncPolicy: { automated: { prune: true }, syncOptions },
          },
        });
        await untilRunning(name, '1.0.0');
        await populate(plane, newer);
        expect(await liveFields(plane, newer)).toEqual(['color', 'size']);
      }),
    );
  });

  test('applies the new operator beside a denied CRD, unless a recipe stops it', async () => {
    // Not before now: Argo CD may take a new CRD for degraded in the moment before it is established.
    for (const name of names) await argo.patch(name, { spec: { syncPolicy: { retry: { limit: 0 } } } });
    await Promise.all(names.map((name) => moveTo(name, '2.0.0')));
    for (const name of names)
      await argo.until(name, ({ status }) => status.operationState.phase === 'Failed');
    await Promise.all(names.map((name) => syncUntil(name, DENIED)));
    expect(await Promise.all(names.map(versionOf))).toEqual(['2.0.0', '1.0.0', '1.0.0']);
    for (const { newer } of Object.values(shops))
      expect(await liveFields(plane, newer)).toEqual(['color', 'size']);
  });

  test('goes ahead with the exception that the denial prints, after a snapshot', async () => {
    const { message: denial } = await syncUntil(SHOP, DENIED);
    const policy = load(/^ {2}exceptions:(\n {3,}.*)+/m.exec(denial)[0]);
    expect(policy.exceptions).toMatchObject([{ crd: crd.metadata.name, user: argo.username }]);
    await argo.patch('crd-guard', { spec: { source: { helm: { valuesObject: { policy } } } } });
    await argo.until('crd-guard', ({ operation, status }) => {
      expect(status.operationState).toMatchObject({
        phase: 'Succeeded',
        syncResult: { source: { helm: { valuesObject: { policy } } } },
      });
      expect(operation).toBeUndefined();
    });
    await pods.killAll();
    await pods.startReplica();

    await syncUntil(SHOP, { phase: 'Succeeded' });
    await untilRunning(SHOP, '2.0.0');
    expect(await liveFields(plane, crd)).toEqual(['size']);
    const { stdout } = await succeed(
      runCli(['snapshot', 'list', '-o', 'json', '--kubeconfig', plane.kubeconfig]),
    );
    expect(JSON.parse(stdout).snapshots[0]).toMatchObject({ crd: crd.metadata.name, objects: 1 });
  });

  test('rolls back', async () => {
    await moveTo(SHOP, '1.0.0');
    await untilRunning(SHOP, '1.0.0');
    await eventually(async () =>
      expect((await ok(plane.api('GET', objectPath(crd, 'cart')))).spec.color).toBe('red'),
    );
  });

  test('neither prunes a CRD nor deletes one with its Application, even with no guard', async () => {
    await startControllerManager(plane);
    await argo.remove('crd-guard');
    await pods.stop();
    expect((await plane.api('GET', WEBHOOK_CONFIGURATION)).status).toBe(404);
    expect((await plane.api('GET', READER_ROLE)).status).toBe(404);

    await moveTo(SHOP, '3.0.0');
    await untilRunning(SHOP, '3.0.0');
    await argo.remove('plain');
    expect(await versionOf('plain')).toBeUndefined();
    for (const kept of [crd, shops.plain.newer]) {
      expect((await ok(plane.api('GET', crdPath(kept)))).metadata.deletionTimestamp).toBeUndefined();
      expect(await plane.stored(kept, 'cart')).toMatchObject({ spec: { size: 1, color: 'red' } });
    }
  });
});
