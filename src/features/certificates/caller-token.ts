// The last segment of the webhooks' paths, by which the API server proves itself. The API server quotes it in the
// error of every failed call, so it must not last.
import { randomBytes } from 'node:crypto';
import { FirstSeen } from './rotation.ts';
import type { SecretData } from './sources.ts';

export const TOKEN_LIFETIME_MS = 20 * 60_000;

/** Keys of the replicas' Secret. Every release reads `caller-token`, and leaves the keys that it does not know. */
const CURRENT = 'caller-token';
const SINCE = 'caller-token-since';
/** Accepted a whole lifetime before its use, so that a replica which has lost sight of the Secret fails no call. */
const NEXT = 'caller-token-next';
/** Accepted for a tenth of a lifetime more, for an API server that lags. */
const PREVIOUS = 'caller-token-previous';

const isToken = (text = ''): boolean => /^[0-9a-f]{64}$/.test(text);
const newToken = (): string => randomBytes(32).toString('hex');

/** One replica's part in replacing the token with no call failed. */
export class CallerTokens {
  private readonly current = new FirstSeen();
  private readonly lastSeenAt = new Map<string, number>();
  private stored: SecretData = {};

  constructor(
    private readonly lifetimeMs: number,
    /** Time for every API server and replica to hear of a write. */
    private readonly settleMs: number,
  ) {}

  accepted(): string[] {
    const spares = [CURRENT, NEXT, PREVIOUS].map((key) => this.stored[key] ?? '').filter(isToken);
    return [...this.lastSeenAt.keys(), ...spares];
  }

  /** What the Secret should hold. `published` has the tokens in the webhook configuration. */
  next(stored: SecretData, published: string[]): SecretData {
    const { [CURRENT]: token = '', [NEXT]: next = '', [PREVIOUS]: previous = '' } = stored;
    const now = new Date().toISOString();
    // Whoever removes the token wants none of the stored ones to work.
    if (!isToken(token)) return { [CURRENT]: newToken(), [SINCE]: now, [NEXT]: newToken(), [PREVIOUS]: '' };
    const since = Number.isNaN(Date.parse(stored[SINCE] ?? '')) ? now : (stored[SINCE] ?? now);
    // A date in the future, from a wrong clock, must not make the token last.
    const age = Math.abs(Date.now() - Date.parse(since));
    const isInUse = this.current.ageOf(token) >= 2 * this.settleMs && published.every((it) => it === token);
    if (age >= this.lifetimeMs && isInUse && isToken(next))
      return { [CURRENT]: next, [SINCE]: now, [NEXT]: newToken(), [PREVIOUS]: token };
    return {
      [CURRENT]: token,
      [SINCE]: since,
      [NEXT]: isToken(next) ? next : newToken(),
      [PREVIOUS]: age < this.lifetimeMs / 10 ? previous : '',
    };
  }

  /** Takes on what the Secret now holds. */
  adopt(stored: SecretData): void {
    this.current.see([stored[CURRENT] ?? '']);
    this.stored = stored;
  }

  /** A new token is accepted by every replica before the API server sends it, and the old one for a while after. */
  toPublish(published: string[]): string {
    const token = this.stored[CURRENT] ?? '';
    for (const seen of [token, ...published]) this.lastSeenAt.set(seen, Date.now());
    for (const [seen, at] of this.lastSeenAt) {
      if (Date.now() - at > 2 * this.settleMs) this.lastSeenAt.delete(seen);
    }
    const isSettled = this.current.ageOf(token) >= this.settleMs || published.includes(token);
    return isSettled ? token : (published[0] ?? token);
  }
}
