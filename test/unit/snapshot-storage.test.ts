import { randomBytes } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { Clock, RECENT_MS } from '../../src/features/snapshots/capture/clock.ts';
import { openSnapshotFile, writeSnapshotFile } from '../../src/features/snapshots/file-store.ts';
import { versionsToRead } from '../../src/features/snapshots/read-objects.ts';
import { newOrigin } from '../../src/features/snapshots/save.ts';
import { hasRoom, toEvict } from '../../src/features/snapshots/storage/room.ts';
import { writeSegment } from '../../src/features/snapshots/storage/segment.ts';
import { StoredSnapshot } from '../../src/features/snapshots/storage/stored-snapshot.ts';
import { SnapshotError } from '../../src/features/snapshots/types.ts';
import { objectOf, PROJECT_ROOT, tempDir, testCrd, testVersion } from '../harness/index.ts';

const crd = testCrd();
const widget = (name: string, spec: unknown, revision = 1) => ({
  metadata: { name, namespace: 'shop', resourceVersion: String(revision) },
  spec,
});
async function objectsOf(snapshot) {
  const objects: any[] = [];
  for await (const object of snapshot.objects()) objects.push(object);
  return objects;
}

describe('a snapshot file', () => {
  let dir, path;
  beforeEach(() => {
    dir = tempDir();
    path = join(dir.path, 'copy');
  });
  afterEach(() => dir.remove());
  const write = (...contents) =>
    writeSnapshotFile(path, async (target) => {
      for (const batches of contents) await target.write(newOrigin(crd, 'zoë', 'manual'), { crd }, batches);
    });

  test('holds several snapshots of several parts exactly, for its owner alone', async () => {
    const heavy = ['a', 'b', 'c'].map((name) =>
      widget(name, `é\t\n\u2028😀${randomBytes(600_000).toString('hex')}`),
    );
    const light = [widget('long', [2n ** 63n - 1n, -(2n ** 63n), 0.1])];
    await write([heavy.slice(0, 1), [], heavy.slice(1)], [light], []);
    const snapshots = await openSnapshotFile(path);
    expect(snapshots.map(({ info }) => info)).toMatchObject(
      [3, 1, 0].map((objects) => ({ objects, complete: true, user: 'zoë' })),
    );
    expect(await Promise.all(snapshots.map(objectsOf))).toEqual([heavy, light, []]);
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  test("survives git's line ends and an editor's blank line", async () => {
    await write([[widget('a', 1)]], [[widget('b', 2)]]);
    writeFileSync(path, `${readFileSync(path, 'utf8')}\n`.replaceAll('\n', '\r\n'));
    const snapshots = await openSnapshotFile(path);
    expect(snapshots.map(({ info }) => info.complete)).toEqual([true, true]);
    expect(await Promise.all(snapshots.map(objectsOf))).toEqual([[widget('a', 1)], [widget('b', 2)]]);
  });

  test('is never whole once it is cut short or changed', async () => {
    const contents = [[widget('a', 1)], [widget('b', 2)]];
    await write(...contents.map((objects) => [objects]));
    const whole = readFileSync(path);
    const damage = fc.record({ at: fc.nat(whole.length - 2), bit: fc.integer({ min: -1, max: 6 }) });
    const property = fc.asyncProperty(damage, async ({ at, bit }) => {
      const bytes = Buffer.from(bit < 0 ? whole.subarray(0, at) : whole);
      if (bit >= 0) bytes[at]! ^= 1 << bit;
      writeFileSync(path, bytes);
      const snapshots = await openSnapshotFile(path).catch((error) => {
        if (!(error instanceof SnapshotError)) throw error;
        return undefined;
      });
      // Base64 has spare bits, so a change may be none.
      const isWhole = snapshots?.every(({ info }) => info.complete);
      expect(isWhole ? await Promise.all(snapshots!.map(objectsOf)) : contents).toEqual(contents);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('is not left behind by a failure, and does not replace another', async () => {
    function* failing() {
      yield [widget('a', 1)];
      throw new Error('the list failed');
    }
    await expect(write(failing())).rejects.toThrow('the list failed');
    expect(readdirSync(dir.path)).toEqual([]);
    await write([]);
    await expect(write([])).rejects.toThrow('already holds snapshots');
  });

  test('of format version 1 opens, and one of a later version is refused', async () => {
    copyFileSync(join(PROJECT_ROOT, 'test', 'unit', 'version-1.snapshot'), path);
    const [snapshot] = await openSnapshotFile(path);
    expect(snapshot).toMatchObject({ info: { complete: true }, crd: { spec: { group: 'example.com' } } });
    expect(await objectsOf(snapshot)).toEqual([widget('cart', { size: 2n ** 63n - 1n })]);
    writeFileSync(path, readFileSync(path, 'utf8').replace('"version":1}', '"version":2}'));
    await expect(openSnapshotFile(path)).rejects.toThrow('format version 2');
  });
});

test("a reader sees each object's newest state, in whichever segment it is", async () => {
  const states = fc.uniqueArray(
    fc.tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.integer({ min: 1, max: 12 })),
    {
      selector: ([name]) => name,
    },
  );
  const property = fc.asyncProperty(fc.array(states, { minLength: 1, maxLength: 4 }), async (segments) => {
    const origin = newOrigin(crd, 'admin', 'delete');
    const stored = new StoredSnapshot(origin.id);
    const newest = {};
    for (const [index, segment] of segments.entries()) {
      const objects = [segment.map(([name, revision]) => widget(name, revision, revision))];
      const definitions = index === 0 ? { crd } : undefined;
      await writeSegment({ origin, name: String(index), definitions, objects }, async (part) =>
        stored.add(part, async () => part),
      );
      for (const [name, revision] of segment) newest[name] = Math.max(newest[name] ?? 0, revision);
    }
    const snapshot = await stored.open();
    const seen = (await objectsOf(snapshot)).map(({ metadata, spec }) => `${metadata.name} ${spec}`);
    expect(seen.sort()).toEqual(
      Object.entries(newest)
        .map((entry) => entry.join(' '))
        .sort(),
    );
    expect(snapshot.info).toMatchObject({ objects: seen.length, complete: true });
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test('the oldest snapshots make room, and no more of them than needed', () => {
  const DAY = 86_400_000;
  const record = (days: number): any => ({
    origin: { id: `${days}` },
    usedAt: -days * DAY,
    segments: { 0: { parts: 1, bytes: 10 } },
  });
  const state = (maxBytes: number) => ({
    limits: { maxBytes, retentionMs: 7 * DAY },
    snapshots: [2, 8, 0.5, 3].map(record),
  });
  const evicted = (maxBytes: number) => toEvict(state(maxBytes), 0).map(({ origin }) => origin.id);
  expect([100, 20, 1].map(evicted)).toEqual([['8'], ['8', '3'], ['8', '3', '2']]);
  expect([10, 11].map((bytes) => hasRoom(state(20), bytes, 0))).toEqual([true, false]);
});

test('the recent past begins at least two minutes ago, and not much more', async () => {
  vi.useFakeTimers({ now: 600_000 });
  const clock = new Clock(undefined as never);
  for (let at = 0; at <= 600_000; at += 5000) clock.note(BigInt(at), at);
  const { since, moments } = await clock
    .recentPast(590_000, new AbortController().signal)
    .finally(() => vi.useRealTimers());
  expect(RECENT_MS).toBeGreaterThan(120_000);
  expect([since, moments]).toEqual([BigInt(600_000 - RECENT_MS), [590_000n, 595_000n, 600_000n]]);
});

test.each([
  ['one stored version', { v1: 'ab', v2: 'a' }, ['v1'], ['v1']],
  ['an earlier one that the storage version shows', { v1: 'ab', v2: 'a' }, ['v1', 'v2'], ['v1']],
  ['an earlier one with a field of its own', { v1: 'a', v2: 'b' }, ['v1', 'v2'], ['v1', 'v2']],
  ['a storage version that is not served', { x1: 'ab', v2: 'a', v3: 'ab' }, ['x1'], ['v3']],
  ['one that no version shows whole', { x1: 'ab', v2: 'a', v3: 'b' }, ['x1'], ['v2', 'v3']],
])(
  'objects are read through the versions that show all, with %s',
  (_what, fields, storedVersions, expected) => {
    const versions = Object.entries(fields).map(([name, letters], index) =>
      testVersion(name, objectOf(Object.fromEntries(letters.split('').map((letter) => [letter, 'string']))), {
        storage: index === 0,
        served: name.startsWith('v'),
      }),
    );
    expect(versionsToRead({ ...testCrd({ versions }), status: { storedVersions } })).toEqual(expected);
  },
);

test('a part that is refused while objects are still coming gives its own error', async () => {
  function* objects() {
    for (let i = 0; i < 100; i++)
      yield [{ metadata: { name: `w${i}` }, spec: randomBytes(100_000).toString('hex') }];
  }
  const refusal = new Error('no room');
  const segment: any = { origin: { id: 'one' }, name: 'first', objects: objects() };
  await expect(writeSegment(segment, () => Promise.reject(refusal))).rejects.toBe(refusal);
});
