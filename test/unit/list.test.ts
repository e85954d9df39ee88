import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KubeError } from '../../src/kube/errors.ts';
import { readPieces } from '../../src/kube/list-body.ts';
import { listPages } from '../../src/kube/list.ts';

const object = (index, text) => ({ metadata: { name: String(index).padStart(5, '0') }, spec: [{ text }, 1] });
const names = (items) => items.map(({ metadata }) => metadata.name);

function* chunksOf(text: string, size: number) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

test('a long response is cut only between items, wherever its chunks end and its metadata is', async () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\,{}[]é'.split(''), '😀'), minLength: 1 });
  const property = fc.asyncProperty(
    awkward,
    fc.integer({ min: 999, max: 70_000 }),
    fc.boolean(),
    async (unit, size, isFirst) => {
      const items = Array.from({ length: 60 }, (_, index) =>
        object(index, unit.repeat(80_000 / unit.length)),
      );
      const metadata = { resourceVersion: '7', continue: 'next' };
      const text = JSON.stringify(isFirst ? { metadata, items } : { items, kind: 'List', metadata });
      const pieces = await Readable.from(readPieces(Readable.from(chunksOf(text, size)))).toArray();
      expect(pieces.flatMap((piece) => piece.items)).toEqual(items);
      expect(Math.max(...pieces.map(({ bytes }) => bytes))).toBeLessThan(2_500_000);
      expect(pieces.map((piece) => piece.metadata).filter(Boolean)).toEqual([pieces.at(-1).metadata]);
      expect(pieces.at(-1).metadata).toEqual(metadata);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 8 });
});

/** Stands in for an API server, whose responses `spoil` can cut short or refuse. */
function serverOf(objects, spoil = (_request, chunks) => chunks): any {
  let requests = 0;
  return {
    async open(_path, { query: { limit, continue: token = 0 } }) {
      const end = Number(token) + limit;
      const rest = end < objects.length && {
        continue: String(end),
        remainingItemCount: objects.length - end,
      };
      const body = { items: objects.slice(Number(token), end), metadata: { resourceVersion: '7', ...rest } };
      return Readable.from(spoil(++requests, [...chunksOf(JSON.stringify(body), 65_536)]));
    },
  };
}

const sized = (...runs) =>
  runs
    .flatMap(([amount, size]) => Array(amount).fill('x'.repeat(size)))
    .map((text, index) => object(index, text));
const pagesOf = (client) => Readable.from(listPages(client, '/')).toArray();

test.each([
  ['tiny objects, then large ones', sized([50, 1], [30, 600_000], [2000, 1])],
  ['large objects first', sized([20, 600_000], [100, 1])],
])('every page of %s is small, and tells where the list is', async (_name, objects) => {
  const pages = await pagesOf(serverOf(objects));
  expect(names(pages.flatMap(({ items }) => items))).toEqual(names(objects));
  let left = objects.length;
  for (const { items, remaining, resourceVersion } of pages) {
    expect(JSON.stringify(items).length).toBeLessThan(3_000_000);
    expect([remaining, resourceVersion]).toEqual([(left -= items.length), '7']);
  }
});

test.each([
  ['is closed unread', (chunks) => Readable.from(chunks).destroy()],
  ['is cut short', (chunks) => chunks.slice(0, 100)],
  [
    'times out',
    () => {
      throw new KubeError('timeout', 504);
    },
  ],
  [
    'has expired for good',
    () => {
      throw new KubeError('expired', 410);
    },
  ],
])('after a response that %s, each object still comes once', async (_name, fault) => {
  const objects = sized([50, 1], [30, 600_000]);
  const pages = await pagesOf(
    serverOf(objects, (request, chunks) => (request === 2 ? fault(chunks) : chunks)),
  );
  expect(names(pages.flatMap(({ items }) => items))).toEqual(names(objects));
});
