import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { CallerTokens, TOKEN_LIFETIME_MS } from '../../../src/features/certificates/caller-token.ts';

const SETTLE_MS = 5000;
const MINUTE_MS = 60_000;
const OLD = 'a'.repeat(64);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Two replicas with the default times, around one Secret and one webhook configuration. */
function installation(secret: Record<string, string>) {
  const replicas = [1, 2].map(() => new CallerTokens(TOKEN_LIFETIME_MS, SETTLE_MS));
  const state = { secret, published: OLD };
  function run(minutes: number, active = replicas) {
    for (let passes = (minutes * MINUTE_MS) / SETTLE_MS; passes > 0; passes--) {
      for (const replica of active) {
        state.secret = replica.next(state.secret, [state.published]);
        replica.adopt(state.secret);
        state.published = replica.toPublish([state.published]);
      }
      for (const replica of replicas) expect(replica.accepted()).toContain(state.published);
      vi.advanceTimersByTime(SETTLE_MS);
    }
  }
  return { replicas, state, run, accepted: () => replicas.flatMap((replica) => replica.accepted()) };
}

test.each([
  ['of a release that kept no date', {}, 25],
  ['from before a long outage', { 'caller-token-since': '2020-01-01T00:00:00Z' }, 3],
  ['that is dated in the future', { 'caller-token-since': '2999-01-01T00:00:00Z' }, 3],
])('a token %s stops working, as does each one after it', (_, rest, minutes) => {
  const { state, run, accepted } = installation({ 'caller-token': OLD, ...rest });
  run(minutes);
  expect(accepted()).not.toContain(OLD);
  const second = state.published;
  run(25);
  expect(accepted()).not.toContain(second);
});

test('a replica that loses sight of the Secret accepts the next token all the same', () => {
  const { replicas, state, run } = installation({ 'caller-token': OLD });
  run(15);
  run(10, replicas.slice(1));
  expect(state.published).not.toBe(OLD);
});

test('removing the token also ends the one that was to follow it', () => {
  const { state, run, accepted } = installation({ 'caller-token': OLD });
  run(1);
  const next = state.secret['caller-token-next'];
  delete state.secret['caller-token'];
  run(0.5);
  expect(accepted().filter((token) => token === OLD || token === next)).toEqual([]);
});
