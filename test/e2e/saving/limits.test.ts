// Saving when room, time or rights run out, and what is stored then. The chart has two replicas and little room.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { installChart, type Release, type Replica } from '../../harness/chart.ts';
import { callEtcd } from '../../harness/etcd.ts';
import {
  type ControlPlane,
  crdPath,
  eventually,
  installCrd,
  objectPath,
  ok,
  startAdmissionWebhook,
  startControlPlane,
  succeed,
  testReview,
  webhookRule,
} from '../../harness/index.ts';
import { eventsOn } from '../../harness/replicas.ts';
import { writeChart } from '../../helm/charts.ts';
import { snapshotIn, textOf, userOf, widgetCrd, withoutColor } from './support.ts';

const CORE = '/api/v1/namespaces/crd-guard';
const SECRETS = `${CORE}/secrets?labelSelector=crd-guard.dev/snapshot`;
const LEDGER = `${CORE}/configmaps/crd-guard-snapshots`;
const DAY_MS = 86_400_000;

let plane: ControlPlane, release: Release, replicas: Replica[], user: ReturnType<typeof userOf>;
/** Installed together, since the API server holds up each create in a CRD's first seconds. */
let spares: any[];
const next = () => spares.pop();

async function restart(...args: string[]) {
  await release.killAll();
  replicas = await Promise.all([release.startReplica(args), release.startReplica(args)]);
}

/** Adds objects that do not compress. */
async function fill(crd: any, kibibytes: number) {
  for (let left = kibibytes; left > 0; left -= 400) {
    const color = randomBytes(Math.min(left, 400) * 1024).toString('base64');
    await user.create(crd, `heavy-${left}`, { color });
  }
}

async function failures(cause: string): Promise<number> {
  const series = new RegExp(`^crd_guard_snapshot_failures_total{cause="${cause}"} (\\d+)`, 'm');
  const texts = await Promise.all(replicas.map((replica) => replica.request('/metrics')));
  return texts.reduce((sum, { text }) => sum + Number(series.exec(text)![1]), 0);
}

const secretsOf = async (id: string): Promise<any[]> =>
  (await ok(plane.api('GET', `${SECRETS}=${id}`))).items;
const saveByDenial = async (crd: any) => snapshotIn(textOf(await plane.api('DELETE', crdPath(crd))))!;
const hasColor = async (crd: any) =>
  JSON.stringify((await ok(plane.api('GET', crdPath(crd)))).spec).includes('color');

/** Moves a snapshot back in time. */
const age = (id: string, ms: number) =>
  eventually(async () => {
    const ledger = await ok(plane.api('GET', LEDGER));
    const state = JSON.parse(ledger.data.state);
    state.snapshots.find(({ origin }: any) => origin.id === id).usedAt -= ms;
    await ok(plane.api('PUT', LEDGER, { ...ledger, data: { ...ledger.data, state: JSON.stringify(state) } }));
  });

beforeAll(async () => {
  // Its etcd is compacted.
  plane = await startControlPlane({ shared: false });
  user = userOf(plane);
  const exceptions = [
    { crd: 'eased*', reason: 'a test' },
    { crd: 'ignored*', action: 'off', reason: 'a test' },
  ];
  release = await installChart(plane, {
    values: { snapshots: { maxSize: '1500Ki' }, policy: { exceptions } },
  });
  await restart();
  spares = await Promise.all(Array.from({ length: 19 }, () => user.used()));
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});
// By hand, so that each test also shows that the guard gets that room back.
beforeEach(() => ok(plane.api('DELETE', SECRETS)));

test('an exception saves, even one that turns the rule off', async () => {
  const { group } = next().spec;
  await Promise.all(
    ['Eased', 'Ignored'].map(async (kind) => {
      const crd = await installCrd(plane, widgetCrd({ group, kind }));
      await Promise.all([user.create(crd, 'red', { color: 'red' }), user.create(crd, 'plain', {})]);
      const before = await user.contents(crd);
      const id = snapshotIn(textOf(await user.removeColor(crd)));
      expect(await user.snapshotsOf(crd)).toMatchObject([{ id, objects: 1, complete: true }]);
      await eventually(async () =>
        JSON.stringify(await eventsOn(plane, crd.metadata.name)).includes(`restore ${id}`),
      );
      await user.pruneColor(crd);
      await user.restore(id);
      expect(await user.contents(crd)).toEqual(before);
    }),
  );
});

describe('with too little room', () => {
  test("a token's change waits, and its denial leads to a file and on", async () => {
    const crd = next();
    await fill(crd, 2000);
    const before = await user.contents(crd);
    await user.allowRemoval(crd);
    const denial = await user.removeColor(crd);
    expect(denial.status).toBe(403);
    expect(textOf(denial)).toMatch(/snapshot-failed.*does not fit in the 1500 KiB/);
    expect(await user.snapshotsOf(crd)).toEqual([]);
    expect(await failures('no-room')).toBeGreaterThan(0);

    const [, save, name] = /crd-guard (snapshot save \S+ --file) (\S+)/.exec(textOf(denial))!;
    const file = join(plane.dir, name!);
    await succeed(user.cli(...save!.split(' '), file));
    await user.follow(textOf(denial));
    expect(textOf(await user.removeColor(crd))).toContain('is partial');
    await user.pruneColor(crd);
    await user.restore('--file', file);
    expect(await user.contents(crd)).toEqual(before);
  });

  test("a token's Helm release is stopped whole", async () => {
    const crd = next();
    await fill(crd, 2000);
    await user.allowRemoval(crd);
    const chart = writeChart(plane.dir, {
      version: '1.0.0',
      files: { 'templates/crd.yaml': withoutColor(crd) },
    });
    const { stderr } = await plane.helm(3, ['install', 'shop', chart, '--take-ownership']);
    expect(stderr).toMatch(/releases\.crd-guard\.dev[^]*snapshot-failed/);
    expect((await plane.api('GET', '/api/v1/namespaces/default/configmaps/shop-shop')).status).toBe(404);
  });

  test('a pause never blocks, even with a token, and says that the copy is partial', async () => {
    const crd = next();
    await fill(crd, 2000);
    await user.allowRemoval(crd);
    await succeed(user.cli('pause', '--for', '10m', '--crd', crd.metadata.name, '--reason', 'a test'));
    const failed = await failures('no-room');
    const reply = await user.removeColor(crd);
    expect([reply.status, textOf(reply)]).toEqual([
      200,
      expect.stringMatching(/is partial: it does not fit/),
    ]);
    expect(await failures('no-room')).toBe(failed + 1);
    const [{ id, complete, objects }] = await user.snapshotsOf(crd);
    expect([id, complete]).toEqual([snapshotIn(textOf(reply)), false]);
    expect(objects).toBeGreaterThan(0);
    expect((await user.cli('restore', id)).code).toBe(1);
  });

  test('a snapshot is evicted only once it is a day old, and only for one that fits', async () => {
    const [first, second, huge] = [next(), next(), next()];
    await Promise.all([fill(first, 800), fill(second, 800), fill(huge, 2000)]);
    const id = await saveByDenial(first);
    await user.allowRemoval(second);
    await age(id, DAY_MS - 600_000);
    expect(textOf(await user.removeColor(second))).toContain('does not fit');

    await age(id, 600_000);
    expect(textOf(await plane.api('DELETE', crdPath(huge)))).toContain('no snapshot was saved');
    expect(await user.snapshotsOf(first)).toMatchObject([{ complete: true }]);
    await ok(user.removeColor(second));
    expect(await user.snapshotsOf(first)).toEqual([]);
    expect(await user.snapshotsOf(second)).toMatchObject([{ complete: true }]);
  });
});

test("a token's change waits while Secrets are refused, and goes on once they are not", async () => {
  const crd = next();
  await user.allowRemoval(crd);
  const refuser = await startAdmissionWebhook(
    plane,
    { rules: [webhookRule('', 'secrets', ['CREATE'])] },
    ({ object }) => ({
      allowed: false,
      status: { code: 403, message: JSON.stringify(object.data) },
    }),
  );
  const denial = textOf(await user.removeColor(crd));
  await refuser.stop();
  expect(denial).toMatch(/could not write to its namespace[^]*Retry/);
  expect(denial).not.toContain('chunk');
  expect(await hasColor(crd)).toBe(true);
  await eventually(() => ok(user.removeColor(crd)));
  expect(await user.snapshotsOf(crd)).toMatchObject([{ objects: 2, complete: true }]);
});

test('a save that outlasts the request goes on, and the retry passes on either replica with no second copy', async () => {
  const crd = next();
  await user.allowRemoval(crd);
  const live = await ok(plane.api('GET', crdPath(crd)));
  const review = testReview(live, { ...live, spec: withoutColor(crd).spec });
  const { path } = (await release.webhooks())[0].clientConfig.service;
  const ask = async (replica: Replica, timeout: string) =>
    JSON.parse((await replica.request(`${path}?timeout=${timeout}`, review)).text).response;

  let isHeld = true;
  let asked = 0;
  const rules = [webhookRule('', 'secrets', ['CREATE'])];
  const holder = await startAdmissionWebhook(plane, { rules, timeoutSeconds: 30 }, async ({ dryRun }) => {
    if (!dryRun) await eventually(() => !isHeld, { intervalMs: 10 });
    asked += Number(!dryRun);
  });
  await eventually(async () => (await ask(replicas[0]!, '1s')).status.message.includes('still being saved'));
  await eventually(async () => /"saving":\{"/.test((await ok(plane.api('GET', LEDGER))).data.state));
  expect((await ask(replicas[1]!, '1s')).allowed).toBe(false);
  isHeld = false;
  for (const replica of replicas) await eventually(async () => (await ask(replica, '10s')).allowed);
  await holder.stop();
  expect(asked).toBe(1);
  expect(await user.snapshotsOf(crd)).toMatchObject([{ objects: 2, complete: true }]);
});

describe('a snapshot that is damaged', () => {
  test('in its content is not complete, and restores nothing of the damaged part', async () => {
    const crd = next();
    const id = await saveByDenial(crd);
    const [{ metadata, data }] = await secretsOf(id);
    const chunk = Buffer.from(data.chunk, 'base64');
    chunk[chunk.length >> 1]! ^= 1;
    await ok(
      plane.api('PATCH', `${CORE}/secrets/${metadata.name}`, { data: { chunk: chunk.toString('base64') } }),
    );
    expect(await user.snapshotsOf(crd)).toMatchObject([{ id, complete: false }]);
    expect(await user.cli('restore', id)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('checksum'),
    });
  });

  test('by the loss of a later addition is not complete, and is not added to', async () => {
    const crd = next();
    const id = await saveByDenial(crd);
    await user.create(crd, 'later', {});
    const added = await eventually(async () => {
      expect(await saveByDenial(crd)).toBe(id);
      return (await secretsOf(id)).filter(({ metadata }) => !metadata.name.endsWith('.0.0')).at(0) ?? false;
    });
    await eventually(async () =>
      expect(await user.snapshotsOf(crd)).toMatchObject([{ objects: 4, complete: true }]),
    );
    await ok(plane.api('DELETE', `${CORE}/secrets/${added.metadata.name}`));
    expect(await user.snapshotsOf(crd)).toMatchObject([{ complete: false }]);
    expect(await saveByDenial(crd)).not.toBe(id);
  });

  test('only in its account is still whole, and saving goes on', async () => {
    const [first, second] = [next(), next()];
    const id = await saveByDenial(first);
    await ok(plane.api('PATCH', LEDGER, { data: { state: '{' } }));
    expect(await user.snapshotsOf(first)).toMatchObject([{ id, complete: true }]);
    await saveByDenial(second);
    expect(await user.snapshotsOf(second)).toMatchObject([{ complete: true }]);
    await succeed(user.cli('snapshot', 'delete', id));
    expect(await secretsOf(id)).toEqual([]);
  });
});

describe('replicas that have just started in audit mode', () => {
  let deleted: any, before: unknown;

  beforeAll(async () => {
    const { header } = await callEtcd(plane.etcdUrl, 'range', { key: btoa('none') });
    await callEtcd(plane.etcdUrl, 'compaction', { revision: header.revision });
    deleted = next();
    before = await user.contents(deleted);
    await release.killAll();
    await ok(plane.api('DELETE', objectPath(deleted)));
    await restart('--mode=audit');
  });

  test('save objects that were deleted before that', async () => {
    await ok(plane.api('DELETE', crdPath(deleted)));
    await user.waitUntilGone(crdPath(deleted));
    await user.restore((await eventually(async () => (await user.snapshotsOf(deleted)).at(0) ?? false)).id);
    expect(await user.contents(deleted)).toEqual(before);
  });

  test('save what they would have denied', async () => {
    const [changed, removed] = [next(), next()];
    const before = await user.contents(changed, removed);
    const replies = [await user.removeColor(changed), await plane.api('DELETE', crdPath(removed))];
    await Promise.all([user.pruneColor(changed), user.waitUntilGone(crdPath(removed))]);
    await user.restore(...replies.map((reply) => snapshotIn(textOf(reply))));
    expect(await user.contents(changed, removed)).toEqual(before);
  });

  test('never block, and say that the copy is partial', async () => {
    const crd = next();
    await fill(crd, 2000);
    const reply = await plane.api('DELETE', crdPath(crd));
    expect([reply.status, textOf(reply)]).toEqual([200, expect.stringContaining('is partial')]);
    expect(await failures('no-room')).toBe(1);
  });
});

test('a snapshot goes when its retention is over', async () => {
  await restart();
  const [old, recent] = [await saveByDenial(next()), await saveByDenial(next())];
  await age(old, 7 * DAY_MS);
  await age(recent, 6 * DAY_MS);
  await restart();
  await eventually(async () => expect(await secretsOf(old)).toEqual([]));
  expect(await secretsOf(recent)).toHaveLength(1);
});
