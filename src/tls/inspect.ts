import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';

/** A certificate, with any chain after it, and its private key, both as PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Validity {
  from: number;
  to: number;
}

export interface Expectations {
  hosts?: string[];
  /** The PEM certificate of the authority that must have signed it. */
  signedBy?: string;
}

export function validityOf(cert: string): Validity {
  const { validFrom, validTo } = new X509Certificate(cert);
  return { from: Date.parse(validFrom), to: Date.parse(validTo) };
}

/** True once two thirds of a certificate's life are over. */
export function isDueForRenewal(cert: string): boolean {
  const { from, to } = validityOf(cert);
  return Date.now() > to - (to - from) / 3;
}

/** Why a pair cannot be served now, or `undefined` when it can. */
export function faultOf(pair: KeyPair, { hosts = [], signedBy }: Expectations = {}): string | undefined {
  try {
    const certificate = new X509Certificate(pair.cert);
    if (!certificate.checkPrivateKey(createPrivateKey(pair.key)))
      return 'the key belongs to another certificate';
    const { from, to } = validityOf(pair.cert);
    if (Date.now() > to) return `it expired at ${new Date(to).toISOString()}`;
    if (Date.now() < from) return `it is not valid before ${new Date(from).toISOString()}`;
    const missing = hosts.find((host) =>
      isIP(host) ? !certificate.checkIP(host) : !certificate.checkHost(host, { subject: 'never' }),
    );
    if (missing) return `it is not valid for ${missing}`;
    if (signedBy !== undefined && !certificate.verify(new X509Certificate(signedBy).publicKey)) {
      return 'another authority signed it';
    }
    return undefined;
  } catch (error) {
    return `it is not a PEM certificate and key (${(error as Error).message})`;
  }
}
