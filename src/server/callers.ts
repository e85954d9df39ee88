import { timingSafeEqual } from 'node:crypto';
import type { TLSSocket } from 'node:tls';

/** A forged review would reveal objects' names, and their values by probing with patterns. */
export interface CallerRules {
  /** The secrets, one of which must end the path. */
  tokens?: () => string[];
  /** Demands a verified client certificate, with one of these common names if there are any. */
  clientNames?: string[];
}

/** Why a caller may not send reviews, or `undefined` when it may. The reason never quotes the caller. */
export function whyRefused(rules: CallerRules, socket: TLSSocket, token = ''): string | undefined {
  const { tokens, clientNames } = rules;
  if (tokens && !tokens().some((known) => isSame(known, token))) return 'its path lacks the caller token';
  if (!clientNames) return undefined;
  // `authorized` alone is true for a resumed TLS 1.3 session that never showed a certificate.
  const { raw, subject } = socket.getPeerCertificate();
  if (!raw || !socket.authorized) return 'it has no client certificate from the expected CA';
  const isListed = clientNames.length === 0 || clientNames.some((name) => name === subject.CN);
  return isListed ? undefined : "its client certificate's name is not listed";
}

function isSame(known: string, given: string): boolean {
  const [expected, actual] = [Buffer.from(known), Buffer.from(given)];
  return expected.length === actual.length && timingSafeEqual(expected, actual);
}
