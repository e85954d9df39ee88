import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Batch } from '../../src/util/batch.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp(capacity = 10) {
  const sink = { isBroken: false, writes: [] as object[], errors: [] as string[] };
  const batch = new Batch<string>({
    gapMs: 500,
    capacity,
    onError: (error) => sink.errors.push((error as Error).message),
    async write(tallies) {
      if (sink.isBroken) throw new Error('broken');
      sink.writes.push(Object.fromEntries([...tallies].map(([key, { count }]) => [key, count])));
    },
  });
  return { sink, batch, add: (key: string) => batch.add(key, () => key) };
}

test('the first write is prompt, and repeats are written as counts', async () => {
  const { sink, batch, add } = setUp();
  for (let i = 0; i < 1000; i++) {
    add('a');
    await vi.advanceTimersByTimeAsync(1);
  }
  await batch.stop();
  expect(sink.writes).toEqual([{ a: 1 }, { a: expect.any(Number) }, { a: expect.any(Number) }]);
  expect(sink.writes.reduce((sum, { a }: any) => sum + a, 0)).toBe(1000);
});

test('failed writes are tried again, less and less often, and only so much waits', async () => {
  const { sink, add } = setUp(2);
  sink.isBroken = true;
  for (const key of ['a', 'b', 'a', 'c']) add(key);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(sink.errors).toEqual([expect.stringContaining('dropped'), ...Array(6).fill('broken')]);
  sink.isBroken = false;
  add('b');
  await vi.advanceTimersByTimeAsync(500);
  expect(sink.writes).toEqual([{ a: 2, b: 2 }]);
});
