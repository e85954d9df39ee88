import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { concurrently } from '../../src/util/concurrently.ts';

test.each([
  [100, 32],
  [2 ** 20, 5],
  [2 ** 30, 1],
])('items of %i bytes run %i at a time', async (bytes, expected) => {
  const counts = { running: 0, most: 0, done: 0 };
  async function task() {
    counts.most = Math.max(counts.most, ++counts.running);
    await setImmediate();
    counts.running--;
    counts.done++;
  }
  await concurrently(Array(100).fill(bytes), 32, task, (size) => size);
  expect(counts).toEqual({ running: 0, most: expected, done: 100 });
});

test('after a failure, items that were waiting for room are not started', async () => {
  let started = 0;
  const fail = () => Promise.reject(new Error(`task ${++started}`));
  await expect(concurrently(Array(9).fill(2 ** 30), 4, fail, (size) => size)).rejects.toThrow('task 1');
  expect(started).toBe(1);
});
