import { EventEmitter } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Intake } from '../../../src/server/intake.ts';

const LARGE = 3 * 2 ** 20;
const never = () => new Promise(() => {});
const timeGiven = (ticket) => ticket.run(10_000, async (timeoutMs) => timeoutMs);

let intake;
function arrive(bytes) {
  const response = new EventEmitter();
  const ticket = { ...intake.admit(bytes, response), response, mayRead: false };
  void Promise.resolve(ticket.turn).then(() => (ticket.mayRead = true));
  return ticket;
}
async function readersAfter(ms, tickets) {
  await vi.advanceTimersByTimeAsync(ms);
  return tickets.filter(({ mayRead }) => mayRead).length;
}

beforeEach(() => {
  vi.useFakeTimers();
  intake = new Intake();
});
afterEach(() => vi.useRealTimers());

test('large bodies are read a few at a time, and a turn ends once: on review, hang-up or stall', async () => {
  const tickets = Array.from({ length: 20 }, () => arrive(LARGE));
  expect(await readersAfter(0, tickets)).toBe(4);
  expect(await readersAfter(0, [arrive(1000)])).toBe(1);
  void tickets[0].run(10_000, never);
  tickets[0].response.emit('close');
  tickets[1].response.emit('close');
  expect(await readersAfter(0, tickets)).toBe(6);
  expect(await readersAfter(1000, tickets)).toBe(10);
  expect(await timeGiven(tickets[9])).toBe(9000);
});

test('while much is held, further large reviews run at once but get little time', async () => {
  const { promise, resolve } = withResolvers();
  const held = Array.from({ length: 11 }, () => arrive(LARGE).run(10_000, () => promise));
  expect(await timeGiven(arrive(LARGE))).toBe(1500);
  held.push(...Array.from({ length: 3 }, () => arrive(LARGE).run(10_000, () => promise)));
  expect(await timeGiven(arrive(LARGE))).toBe(250);
  expect(await timeGiven(arrive(1000))).toBe(10_000);
  resolve();
  await Promise.all(held);
  expect(await timeGiven(arrive(LARGE))).toBe(10_000);
});

function withResolvers() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}
