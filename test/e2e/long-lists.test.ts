// A proxy holds back the later pages of a small collection, which to the guard is a collection too large for a request.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { fillEtcd } from '../harness/fill.ts';
import {
  createObject,
  crdPath,
  eventually,
  installCrd,
  loopbackCertificate,
  objectOf,
  objectPath,
  ok,
  runCli,
  startControlPlane,
  startGuard,
  testCrd,
  testObject,
  testReview,
} from '../harness/index.ts';
import { eventsOn } from '../harness/replicas.ts';
import { releaseReview } from '../helm/secrets.ts';

const ADMIN = { userInfo: { username: 'admin', groups: ['system:masters'] } };
const RETRY = /Retry in about \d+ s/;

let plane, proxied, replicas, auditor;
const guards = [];
const collections = new Map();

const proxy = createServer(loopbackCertificate(), (incoming, outgoing) => {
  const { pathname, searchParams: query } = new URL(incoming.url!, plane.url);
  const collection = collections.get(pathname.split('/')[2]);
  const isRest = query.has('continue') || !(query.has('limit') || query.has('watch'));
  const isHeld = collection && (isRest || (collection.holdsAll && !query.has('watch')));
  if (collection?.refusesWatch && query.has('watch')) return void outgoing.writeHead(403).end();
  if (isHeld) {
    collection.asked++;
    collection.open++;
    outgoing.on('close', () => collection.open--);
  }
  const { method, headers } = incoming;
  const forwarded = request(plane.url + incoming.url, { method, headers, ca: plane.ca }, async (response) => {
    response.on('error', () => outgoing.destroy());
    if (isHeld) await collection.released;
    const fault = isHeld && collection.faults.shift();
    if (fault) return void outgoing.writeHead(fault).end('conversion webhook failed');
    outgoing.writeHead(response.statusCode!, response.headers).flushHeaders();
    response.pipe(outgoing);
  });
  outgoing.on('close', () => forwarded.destroy());
  incoming.pipe(forwarded).on('error', () => outgoing.destroy());
});

async function addGuard(...args: string[]) {
  const guard = await startGuard({ plane: proxied, args });
  guards.push(guard);
  return guard;
}

beforeAll(async () => {
  plane = await startControlPlane();
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  proxied = { kubeconfig: `${plane.kubeconfig}-proxied` };
  const url = `https://127.0.0.1:${(proxy.address() as any).port}`;
  writeFileSync(proxied.kubeconfig, readFileSync(plane.kubeconfig, 'utf8').replace(plane.url, url));
  [auditor, ...replicas] = await Promise.all([addGuard('--mode', 'audit'), addGuard(), addGuard()]);
});
afterAll(async () => {
  await Promise.all(guards.map((guard) => guard.kill()));
  proxy.close().closeAllConnections();
  await plane?.stop();
});

const nameOf = (index: number) => `w${String(index).padStart(3, '0')}`;

/** 120 objects, of which the last `harmed` are above the bound that `bounded` adds, and set `color`. */
async function largeCrd(harmed: number, options = {}) {
  const manifest = testCrd();
  const specOf = (index) => (index < 120 - harmed ? { size: 1 } : { size: 99, color: 'red' });
  const objects = Array.from({ length: 120 }, (_, index) =>
    testObject(manifest, nameOf(index), specOf(index)),
  );
  await fillEtcd(plane, manifest, objects);
  const crd = await installCrd(plane, manifest);
  const collection: any = { asked: 0, open: 0, faults: [], ...options };
  collection.hold = () =>
    void (collection.released = new Promise((resolve) => (collection.release = resolve)));
  collection.hold();
  collections.set(crd.spec.group, collection);
  const next = (fields) => testCrd({ group: crd.spec.group, spec: objectOf(fields) });
  const bounded = next({ size: { type: 'integer', maximum: 10 }, color: 'string' });
  return Object.assign(collection, {
    crd,
    bounded,
    colorless: next({ size: 'integer' }),
    /** The denial, or `allowed`. */
    async ask(guard, seconds = 30, after = bounded) {
      const { status } = await guard.review(testReview(crd, after), `/validate?timeout=${seconds}s`);
      return status?.message ?? 'allowed';
    },
    resize: (index, size) => ok(plane.api('PATCH', objectPath(crd, nameOf(index)), { spec: { size } })),
  });
}

describe.concurrent('a list that outlasts the request', () => {
  test('denies with its progress, and then both replicas give the true verdict as objects change', async ({
    expect,
  }) => {
    const large = await largeCrd(2);
    const [one, other] = replicas;
    await eventually(async () => expect(await large.ask(one, 2)).toContain('checked 50 of 120 objects'));
    expect(await large.ask(other, 2)).toMatch(RETRY);
    large.release();
    for (const guard of replicas)
      expect(await large.ask(guard)).toContain('2 of 120 objects (default/w118, default/w119)');
    const { asked } = large;

    await large.resize(118, 1);
    await ok(plane.api('DELETE', objectPath(large.crd, nameOf(119))));
    for (const guard of replicas) expect(await large.ask(guard)).toBe('allowed');
    await createObject(plane, large.crd, 'late', { size: 99 });
    for (const guard of replicas) expect(await large.ask(guard)).toContain('1 of 120 objects (default/late)');
    expect(large.asked).toBe(asked);
  });

  test.for([[[]], [[410]]])(
    'takes in writes before and behind it, with faults %j',
    async ([faults], { expect }) => {
      const large = await largeCrd(1, { faults: [...faults] });
      await eventually(async () => expect(await large.ask(replicas[0], 2)).toContain('checked 50 of'));
      await large.resize(119, 1);
      await large.resize(3, 99);
      await large.resize(100, 99);
      large.release();
      expect(await large.ask(replicas[0])).toContain('2 of 120 objects (default/w003, default/w100)');
    },
  );

  test('begun at the release gate, serves the real request on the other replica', async ({ expect }) => {
    const large = await largeCrd(0);
    const review = releaseReview({ name: 'shop', manifest: [large.bounded], revision: 2 }, ADMIN);
    const atGate = (seconds) => replicas[0].review(review, `/validate-helm?timeout=${seconds}s`);
    await eventually(async () =>
      expect((await atGate(2)).status.message).toMatch(/checked 50 of.*Retry in/s),
    );
    // This wait also gives the other replica time to hear of the list.
    expect((await atGate(4)).allowed).toBe(false);
    large.release();
    expect((await atGate(30)).allowed).toBe(true);
    large.hold();
    expect(await large.ask(replicas[1])).toBe('allowed');
  });

  test('is taken over when its replica dies', async ({ expect }) => {
    const [large, doomed] = await Promise.all([largeCrd(1), addGuard()]);
    await eventually(async () => expect(await large.ask(doomed, 2)).toContain('checked 50 of'));
    await doomed.kill();
    large.release();
    expect(await large.ask(replicas[0])).toContain('1 of 120 objects (default/w119)');
  });

  test('ends when the CRD changes', async ({ expect }) => {
    const large = await largeCrd(0);
    expect(await large.ask(replicas[0], 2)).toMatch(RETRY);
    await eventually(() => large.open === 1);
    await ok(plane.api('PATCH', crdPath(large.crd), { spec: large.colorless.spec }));
    await eventually(() => large.open === 0);
  });

  test('holds up no other CRD, however many reviews hang on it', async ({ expect }) => {
    const [hung, other] = await Promise.all([largeCrd(0, { holdsAll: true }), largeCrd(1)]);
    const changes = Array.from({ length: 20 }, (_, maximum) =>
      testCrd({
        group: hung.crd.spec.group,
        spec: objectOf({ size: { type: 'integer', maximum }, color: 'string' }),
      }),
    );
    for (const reply of await Promise.all(changes.map((after) => hung.ask(replicas[0], 2, after))))
      expect(reply).toMatch(RETRY);
    other.release();
    expect(await other.ask(replicas[0])).toContain('1 of 120 objects');
    await eventually(() => expect(hung.open).toBe(2));
  });

  test('and then fails, is answered with that failure until the list works', async ({ expect }) => {
    const large = await largeCrd(0, { holdsAll: true, faults: [500] });
    expect(await large.ask(replicas[0], 2, large.colorless)).toContain('checked 0 objects');
    await eventually(() => large.open === 1);
    large.release();
    await eventually(() => large.open === 0);
    large.hold();
    await eventually(async () =>
      expect(await large.ask(replicas[0], 2, large.colorless)).toContain(
        'the conversion webhook does not work',
      ),
    );
    large.release();
    await eventually(async () =>
      expect(await large.ask(replicas[0], 30, large.colorless)).toContain('0 of 120 objects'),
    );
  });

  test('is not trusted later if the guard may not watch', async ({ expect }) => {
    const large = await largeCrd(0, { refusesWatch: true });
    await eventually(async () =>
      expect(await large.ask(replicas[0], 2)).toContain('without permission to watch'),
    );
    await large.resize(3, 99);
    large.release();
    expect(await large.ask(replicas[0])).toContain('1 of 120 objects (default/w003)');
  });

  test.for([
    ['bounded', 'bounds-tightened'],
    ['colorless', 'field-removed'],
  ])(
    'in audit mode lets a %s CRD through, and records the finished verdict',
    async ([change, rule], { expect }) => {
      const large = await largeCrd(3);
      const { name } = large.crd.metadata;
      expect(await large.ask(auditor, 4, large[change])).toBe('allowed');
      await eventually(() => large.asked >= 2);
      await ok(plane.api('PATCH', crdPath(large.crd), { spec: large[change].spec }));
      large.release();
      const { message } = await eventually(
        async () => (await eventsOn(plane, name)).find(({ reason }) => reason === 'VerdictFinished') ?? false,
      );
      expect(message).toMatch(new RegExp(`would have been denied: .*${rule}.* 3 of 120 objects`));
      expect(message).not.toContain('default/w');
      const history = ['history', '-n', 'default', '--crd', name, '--kubeconfig', plane.kubeconfig];
      await eventually(async () => expect((await runCli(history)).stdout).toContain('3 objects affected'), {
        intervalMs: 1000,
      });
    },
  );
});
