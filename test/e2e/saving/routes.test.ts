// Each way to lose data, on the chart with its default values, two replicas and the garbage collector.
import { randomBytes } from 'node:crypto';
import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { concurrently } from '../../../src/util/concurrently.ts';
import { installChart, type Release, type Replica } from '../../harness/chart.ts';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  installCrd,
  objectOf,
  objectPath,
  ok,
  startAdmissionWebhook,
  startControllerManager,
  startControlPlane,
  startConversionWebhook,
  succeed,
  testCrd,
  testObject,
  testReview,
  testVersion,
  uniqueGroup,
  uniqueName,
  updateCrd,
  waitUntilServed,
  webhookRule,
} from '../../harness/index.ts';
import { withPatch } from '../../harness/chart-traffic.ts';
import { eventsOn } from '../../harness/replicas.ts';
import { writeChart, yaml } from '../../helm/charts.ts';
import { LONG, snapshotIn, textOf, userOf, widgetCrd, withoutColor } from './support.ts';

/** How many deletions and removals a writer races. */
const RACES = Number(process.env.CRD_GUARD_RACES ?? 6);

let plane: ControlPlane, release: Release, replicas: Replica[], user: ReturnType<typeof userOf>;
let owner: any, owned: any, orphan: any;

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
const startBoth = async () =>
  (replicas = await Promise.all([release.startReplica(), release.startReplica()]));
const remove = (crd: any, query = '') => plane.api('DELETE', crdPath(crd) + query);

beforeAll(async () => {
  plane = await startControlPlane();
  user = userOf(plane);
  release = await installChart(plane);
  const group = uniqueGroup();
  [owner, owned, orphan] = [widgetCrd({ group, kind: 'Shop' }), widgetCrd({ group }), widgetCrd()];
  await startBoth();
  // The collector must know these kinds from its start.
  const chart = writeChart(plane.dir, {
    version: '1.0.0',
    files: { 'templates/crds.yaml': [owner, owned] },
  });
  await succeed(plane.helm(3, ['install', 'owners', chart]));
  await Promise.all([
    waitUntilServed(plane, owner),
    waitUntilServed(plane, owned),
    installCrd(plane, orphan),
  ]);
  await startControllerManager(plane);
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

describe.concurrent('a change that is let through', () => {
  test('by a token is saved first, and undone by the command in the reply', async () => {
    const crd = await user.used();
    const before = await user.contents(crd);
    await user.allowRemoval(crd);
    await ok(user.removeColor(crd, '?dryRun=All'));
    expect(await user.snapshotsOf(crd)).toEqual([]);

    const reply = textOf(await user.removeColor(crd));
    const id = snapshotIn(reply);
    expect(await user.snapshotsOf(crd)).toMatchObject([
      { id, crd: crd.metadata.name, user: 'admin', cause: 'update', objects: 2, complete: true },
    ]);
    await user.pruneColor(crd);
    await succeed(user.cli(.../crd-guard (restore .*)/.exec(reply)![1]!.split(' ')));
    expect(await user.contents(crd)).toEqual(before);

    const events = await eventually(async () => {
      const found = JSON.stringify(await eventsOn(plane, crd.metadata.name));
      return found.includes(`crd-guard restore ${id}`) && found;
    });
    const state = await ok(plane.api('GET', '/api/v1/namespaces/crd-guard/configmaps'));
    const logs = replicas.map(({ output }) => output.stdout + output.stderr);
    expect([reply, events, JSON.stringify(state), ...logs].join()).not.toContain('private-');
  });

  test('by a pause is saved', async () => {
    const crd = await user.used();
    const before = await user.contents(crd);
    await succeed(user.cli('pause', '--for', '10m', '--crd', crd.metadata.name, '--reason', 'a test'));
    const id = snapshotIn(textOf(await user.removeColor(crd)));
    await user.pruneColor(crd);
    await user.restore(id);
    expect(await user.contents(crd)).toEqual(before);
  });

  test('in a Helm release is saved once', async () => {
    const crd = widgetCrd();
    const name = uniqueName('shop');
    const chart = (version: string, content: object) =>
      writeChart(plane.dir, { version, files: { 'templates/crd.yaml': content } });
    await succeed(plane.helm(3, ['install', name, chart('1.0.0', crd)]));
    await waitUntilServed(plane, crd);
    await user.populate(crd);
    const before = await user.contents(crd);
    const upgrade = () => plane.helm(3, ['upgrade', name, chart('2.0.0', withoutColor(crd))]);
    await user.follow((await upgrade()).stderr);
    const id = snapshotIn((await succeed(upgrade())).stderr);
    expect(await user.snapshotsOf(crd)).toMatchObject([{ id, objects: 2, complete: true }]);
    await user.pruneColor(crd);
    await user.restore(id);
    expect(await user.contents(crd)).toEqual(before);
  });

  test('and makes objects invalid saves those', async () => {
    const crd = await user.used();
    const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size/maximum';
    const tighten = () =>
      plane.api('PATCH', crdPath(crd), [{ op: 'add', path, value: 5 }], withPatch('json'));
    await user.follow(textOf(await tighten()));
    const { stdout } = await succeed(user.cli('snapshot', 'export', snapshotIn(textOf(await tighten()))!));
    expect(stdout).toContain(`size: ${LONG}`);
    expect(await user.snapshotsOf(crd)).toMatchObject([{ objects: 1 }]);
  });

  test('and turns a conversion webhook off is saved as the webhook showed it', async () => {
    const webhook = await startConversionWebhook(({ spec, ...rest }, version) => ({
      ...rest,
      spec: { [version.endsWith('v1') ? 'colour' : 'color']: spec.colour ?? spec.color },
    }));
    const versions = (storage: string) =>
      Object.entries({ v1: 'colour', v2: 'color' }).map(([name, field]) =>
        testVersion(name, objectOf({ [field]: 'string' }), { storage: name === storage }),
      );
    const crd = testCrd({ versions: versions('v2') });
    await installCrd(plane, { ...crd, spec: { ...crd.spec, conversion: webhook.conversion } });
    await createObject(plane, crd, 'cart', { colour: 'red' }, { version: 'v1' });
    await user.follow(textOf(await updateCrd(plane, crd)));
    const id = snapshotIn(textOf(await updateCrd(plane, crd)));
    webhook.close();
    const { stdout } = await succeed(user.cli('snapshot', 'export', id!));
    expect(stdout).toMatch(/strategy: Webhook[^]*color: red/);
  });

  test('and harms nothing saves nothing', async () => {
    const crd = await installCrd(plane, widgetCrd());
    // Once this one is guarded, the guard may read the group.
    await user.used(widgetCrd({ group: crd.spec.group, kind: 'Other' }));
    const wider = widgetCrd({ group: crd.spec.group }, { type: 'string', description: 'Any' });
    expect(await updateCrd(plane, wider)).toMatchObject({ status: 200, warnings: [] });
    expect(await remove(crd)).toMatchObject({ status: 200, warnings: [] });
    expect(await user.snapshotsOf(crd)).toEqual([]);
  });

  test('and drops a version keeps the CRD as it was', async () => {
    const versions = ['v1', 'v2'].map((name) => testVersion(name, objectOf({}), { storage: name === 'v2' }));
    const crd = await installCrd(plane, testCrd({ versions }));
    await eventually(() =>
      ok(updateCrd(plane, testCrd({ group: crd.spec.group, versions: versions.slice(1) }))),
    );
    const [snapshot] = await user.snapshotsOf(crd);
    expect(snapshot).toMatchObject({ objects: 0, complete: true });
    await user.restore(snapshot.id);
    const { spec } = await ok(plane.api('GET', crdPath(crd)));
    expect(spec.versions.map(({ name }: any) => name).sort()).toEqual(['v1', 'v2']);
  });
});

describe.concurrent('a deletion', () => {
  test('with a token joins the snapshot of its denial, with what was written since', async () => {
    const crd = await user.used();
    expect(textOf(await remove(crd, '?dryRun=All'))).not.toContain('restore');
    const denial = textOf(await remove(crd));
    await user.follow(denial);
    await user.create(crd, 'later', { size: 4 });
    await ok(plane.api('PATCH', objectPath(crd, 'blue'), { spec: { color: 'navy' } }));
    const before = await user.contents(crd);
    const id = snapshotIn(textOf(await remove(crd)));
    expect(id).toBe(snapshotIn(denial));
    await user.waitUntilGone(crdPath(crd));
    await eventually(async () =>
      expect(await user.snapshotsOf(crd)).toMatchObject([
        { id, cause: 'delete', objects: 4, complete: true },
      ]),
    );
    await user.restore(id);
    expect(await user.contents(crd)).toEqual(before);
  });

  test('after an operator has removed the objects saves them, with their finalizers', async () => {
    const crd = await installCrd(plane, widgetCrd());
    await user.populate(crd, { finalizers: ['example.com/first', 'example.com/second'] });
    const before = await user.contents(crd);
    await ok(plane.api('DELETE', objectPath(crd)));
    for (const { name } of before) {
      await ok(plane.api('PATCH', `${objectPath(crd, name)}/status`, { status: { phase: 'Terminating' } }));
      for (const finalizers of [['example.com/second'], null]) {
        await ok(plane.api('PATCH', objectPath(crd, name), { metadata: { finalizers } }));
      }
    }
    await ok(remove(crd));
    await user.waitUntilGone(crdPath(crd));
    await user.restore(await savedWith(crd, 3));
    expect(await user.contents(crd)).toEqual(before);
  });

  test('finds deleted objects from before the last change of the CRD', async () => {
    const crd = await user.used();
    await ok(plane.api('PATCH', crdPath(crd), { spec: { names: { shortNames: [uniqueName('w')] } } }));
    const before = await user.contents(crd);
    // The guard notes the cluster's revision every five seconds, and lists the objects as they were at each.
    await new Promise((resolve) => setTimeout(resolve, 8000));
    await ok(plane.api('DELETE', objectPath(crd)));
    await ok(plane.api('PATCH', crdPath(crd), { spec: { names: { shortNames: null } } }));
    await eventually(async () => {
      const path = `${objectPath(crd)}?watch=true&timeoutSeconds=1&resourceVersion=${crd.metadata.resourceVersion}`;
      expect(JSON.stringify((await plane.api('GET', path)).body)).not.toContain('private-');
    });
    const id = snapshotIn(textOf(await remove(crd)));
    await user.waitUntilGone(crdPath(crd));
    await user.restore(id);
    expect(await user.contents(crd)).toEqual(before);
  });

  test('of an install manifest, whose namespace takes the objects, is undone', async () => {
    const namespace = uniqueName('shop');
    const crd = widgetCrd();
    const input = yaml([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, crd]);
    await succeed(plane.kubectl(['apply', '-f', '-'], { input }));
    await waitUntilServed(plane, crd);
    await user.populate(crd, { namespace });
    const before = await user.contents(crd);
    const { stderr } = await plane.kubectl(['delete', '-f', '-'], { input });
    await user.waitUntilGone(`/api/v1/namespaces/${namespace}`);
    expect(await user.contents(crd)).toEqual([]);
    await user.restore(snapshotIn(stderr));
    expect(await user.contents(crd)).toEqual(before);
  });

  test("by helm uninstall, which takes the chart's own object and all that it owns, is undone", async () => {
    const chart = writeChart(plane.dir, {
      version: '1.1.0',
      files: {
        'templates/crds.yaml': [owner, owned],
        'templates/shop.yaml': testObject(owner, 'main', { size: 1 }),
      },
    });
    await succeed(plane.helm(3, ['upgrade', 'owners', chart]));
    await user.populate(owned, ownedBy(await ok(plane.api('GET', objectPath(owner, 'main')))));
    const before = await user.contents(owner, owned);
    await plane.helm(3, ['uninstall', 'owners']);
    await eventually(async () => expect(await user.contents(owner, owned)).toEqual([]));
    await user.restore(await savedWith(owned, 3), await savedWith(owner, 1));
    expect(await user.contents(owner, owned)).toEqual(before);
  });

  test('after an uninstall hook has removed the objects is undone', async () => {
    const crd = widgetCrd();
    const name = uniqueName('shop');
    const hook = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, annotations: { 'helm.sh/hook': 'pre-delete' } },
      spec: {
        restartPolicy: 'Never',
        serviceAccountName: name,
        containers: [{ name: 'clean', image: 'clean' }],
      },
    };
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } };
    const chart = writeChart(plane.dir, {
      version: '1.0.0',
      files: { 'templates/all.yaml': [crd, account, hook] },
    });
    await succeed(plane.helm(3, ['install', name, chart]));
    await waitUntilServed(plane, crd);
    await user.populate(crd);
    const before = await user.contents(crd);

    const uninstalled = plane.helm(3, ['uninstall', name]);
    // With no kubelet, the test does the hook's work.
    const pod = `/api/v1/namespaces/default/pods/${name}`;
    await eventually(() => ok(plane.api('GET', pod)));
    await ok(plane.api('DELETE', objectPath(crd)));
    await ok(plane.api('PATCH', `${pod}/status`, { status: { phase: 'Succeeded' } }));
    await succeed(uninstalled);
    await user.waitUntilGone(crdPath(crd));
    await user.restore(await savedWith(crd, 3));
    expect(await user.contents(crd)).toEqual(before);
  });

  test('that the garbage collector retries adds no copies', async () => {
    await user.populate(orphan);
    const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles';
    const parent = await ok(plane.api('POST', role, { metadata: { name: uniqueName('parent') } }));
    await ok(plane.api('PATCH', crdPath(orphan), { metadata: ownedBy(parent) }));
    await ok(plane.api('DELETE', `${role}/${parent.metadata.name}`));
    const tries = (replica: Replica) =>
      replica.decisions(orphan.metadata.name).filter(({ operation }) => operation === 'DELETE');
    await eventually(() => replicas.flatMap(tries).length > 5);
    for (const replica of replicas) {
      const { path } = (await release.webhooks())[0].clientConfig.service;
      const live = await ok(plane.api('GET', crdPath(orphan)));
      expect((await replica.request(path, testReview(live, null))).text).toContain('saved snapshot');
    }
    await ok(plane.api('PATCH', crdPath(orphan), { metadata: { ownerReferences: null } }));
    const id = await savedWith(orphan, 3);
    const secrets = `/api/v1/namespaces/crd-guard/secrets?labelSelector=crd-guard.dev/snapshot=${id}`;
    expect((await ok(plane.api('GET', secrets))).items).toHaveLength(1);
  });

  test('saves a field that only an earlier stored version shows', async () => {
    const version = (name: string, storage: string, fields: Record<string, string>) =>
      testVersion(name, objectOf(fields), { storage: name === storage });
    const versions = (storage: string) => [
      version('v1', storage, { size: 'integer', color: 'string' }),
      version('v2', storage, { size: 'integer', shape: 'string' }),
    ];
    const crd = await installCrd(plane, testCrd({ versions: versions('v1') }));
    await createObject(plane, crd, 'old', { size: 1, color: 'red' });
    const next = testCrd({ group: crd.spec.group, versions: versions('v2') });
    await user.follow(textOf(await updateCrd(plane, next)));
    await ok(updateCrd(plane, next));
    await eventually(async () => {
      await plane.api('DELETE', objectPath(next, 'new'));
      return (await createObject(plane, next, 'new', { size: 2, shape: 'round' })).spec.shape === 'round';
    });
    const { stdout } = await succeed(user.cli('snapshot', 'export', snapshotIn(textOf(await remove(crd)))!));
    expect(stdout).toMatch(/color: red/);
    expect(stdout).toMatch(/shape: round/);
  });
});

/** The id of a CRD's only snapshot, once that is whole and has this many objects. */
function savedWith(crd: any, objects: number): Promise<string> {
  return eventually(async () => {
    const snapshots = await user.snapshotsOf(crd);
    expect(snapshots).toMatchObject([{ objects, complete: true }]);
    return snapshots[0].id;
  });
}

describe('a write between the check and the change', () => {
  test('is saved and reported, though the change looked harmless', async () => {
    // With a default, a write after the change looks as if it still had the field.
    const crd = await installCrd(plane, widgetCrd({}, { type: 'string', default: 'grey' }));
    // Once this one is guarded, the guard may read the group.
    await user.used(widgetCrd({ group: crd.spec.group, kind: 'Other' }));
    const removal = await user.removeColor(crd, '?dryRun=All');
    if (removal.status !== 200) await user.follow(textOf(removal));
    const reviews = () => replicas.flatMap((replica) => replica.decisions(crd.metadata.name)).length;
    const reviewsBefore = reviews();

    let before: unknown;
    const rules = [webhookRule('apiextensions.k8s.io', 'customresourcedefinitions', ['UPDATE'])];
    const holder = await startAdmissionWebhook(plane, { rules }, async ({ name, dryRun }) => {
      if (name !== crd.metadata.name || dryRun || before) return;
      await eventually(() => reviews() > reviewsBefore);
      await user.create(crd, 'racer', { size: 1, color: 'green' });
      before = await user.contents(crd);
    });
    const reply = await user.removeColor(crd);
    expect(reply.status).toBe(200);
    expect(textOf(reply)).not.toContain('restore');
    await user.pruneColor(crd);
    await holder.stop();

    const { message } = await eventually(
      async () =>
        (await eventsOn(plane, crd.metadata.name)).find(({ reason }) => reason === 'WritesRaced') ?? false,
    );
    expect(message).toContain('1 object was written between the check and the change');
    expect(await user.snapshotsOf(crd)).toMatchObject([{ cause: 'race', objects: 1, complete: true }]);
    await user.restore(snapshotIn(message));
    expect(await user.contents(crd)).toEqual(before);
  });

  test(
    `is never beyond recovery, in ${RACES} deletions and removals`,
    { timeout: 300_000 + RACES * 5000 },
    async () => {
      const group = uniqueGroup();
      const raced = async () => {
        const replies = await Promise.all(replicas.map((replica) => replica.request('/metrics')));
        return replies.reduce(
          (sum, { text }) => sum + Number(/^crd_guard_raced_objects_total (\d+)/m.exec(text)![1]),
          0,
        );
      };
      const racedBefore = await raced();
      await concurrently(Array(RACES).keys(), 6, async (round) => {
        const crd = await user.used(widgetCrd({ group, kind: `Racer${round}` }));
        const isDeletion = round % 2 === 0;
        const change = () => (isDeletion ? remove(crd) : user.removeColor(crd));
        await user.follow(textOf(await change()));

        const acknowledged = new Map([['red', 'private-red']]);
        let writes = 0;
        // Each writer goes on until its colour is no longer kept, and beyond, as a controller would.
        async function write(nameOf: (turn: number) => string, method: 'POST' | 'PATCH') {
          for (let turn = 0, refusals = 0; refusals < 3; turn++, writes++) {
            const [name, color] = [nameOf(turn), `color-${turn}`];
            const path = objectPath(crd, method === 'PATCH' ? name : undefined);
            const { status, body } = await plane.api(
              method,
              path,
              testObject(crd, name, { size: turn, color }),
            );
            if (status < 300 && body.spec.color === color) acknowledged.set(name, color);
            else refusals++;
          }
        }
        const writers = Promise.all([write(() => 'blue', 'PATCH'), write((turn) => `new-${turn}`, 'POST')]);
        await eventually(() => writes > 5, { intervalMs: 5 });
        const reply = await eventually(async () => {
          const tried = await change();
          return tried.status === 200 && tried;
        });
        await writers;
        const id = snapshotIn(textOf(reply))!;
        if (isDeletion) await user.waitUntilGone(crdPath(crd));
        else await user.pruneColor(crd);

        await eventually(async () => {
          const { stdout } = await succeed(user.cli('snapshot', 'export', id));
          const saved = new Map(
            loadAll(stdout).map((object: any) => [object?.metadata.name, object?.spec.color]),
          );
          for (const [name, color] of acknowledged) expect(saved.get(name), `${name} in ${id}`).toBe(color);
        });
        await user.restore(id);
        const restored = new Map((await user.contents(crd)).map(({ name, spec }) => [name, spec.color]));
        for (const [name, color] of acknowledged)
          expect(restored.get(name), `${name} from ${id}`).toBe(color);
      });
      await eventually(async () => expect(await raced()).toBeGreaterThan(racedBefore));
    },
  );
});

test("killing a replica while it saves leaves a token's change unmade, and no snapshot that passes for whole", async () => {
  const crd = await user.used();
  // Too random to compress, so that the snapshot has several parts.
  for (const name of ['a', 'b', 'c'])
    await user.create(crd, name, { color: randomBytes(500_000).toString('base64') });
  const before = await user.contents(crd);
  await user.allowRemoval(crd);
  const killer = await startAdmissionWebhook(
    plane,
    { rules: [webhookRule('', 'secrets', ['CREATE'])] },
    async ({ name }) => {
      if (!name?.endsWith('.0.1')) return undefined;
      await release.killAll();
      return { allowed: false, status: { message: 'never arrived' } };
    },
  );
  expect(textOf(await user.removeColor(crd))).toContain('failed calling webhook');
  await killer.stop();
  expect((await ok(plane.api('GET', crdPath(crd)))).spec).toEqual(crd.spec);
  const [half] = await user.snapshotsOf(crd);
  expect(half).toMatchObject({ complete: false });
  expect((await user.cli('restore', half.id, '--dry-run')).code).toBe(1);

  await startBoth();
  const id = await eventually(async () => snapshotIn(textOf(await user.removeColor(crd))) ?? false);
  expect(id).not.toBe(half.id);
  await user.pruneColor(crd);
  await release.uninstall();
  await user.restore(id);
  expect(await user.contents(crd)).toEqual(before);
});
