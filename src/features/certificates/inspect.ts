import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext } from 'node:tls';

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

/** Whoever issued a certificate a moment ago may have a clock that runs ahead of this one. */
const CLOCK_SKEW_MS = 2000;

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
    if (Date.now() < from - CLOCK_SKEW_MS) return `it is not valid before ${new Date(from).toISOString()}`;
    const missing = hosts.find((host) =>
      isIP(host)
        ? !certificate.checkIP(host)
        : !certificate.checkHost(host, { subject: 'never', partialWildcards: false }),
    );
    if (missing) return `it is not valid for ${missing}`;
    if (signedBy !== undefined && !isSignedBy(pair.cert, signedBy)) return 'another authority signed it';
    // OpenSSL refuses some pairs that parse, such as those with a short key or a damaged chain.
    createSecureContext(pair);
    return undefined;
  } catch (error) {
    return `it is not a usable PEM certificate and key (${(error as Error).message})`;
  }
}

/** The certificates in PEM text, each in its standard spelling. Whatever does not parse is left out. */
export function certificatesIn(pem: string): string[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block).toString()];
    } catch {
      return [];
    }
  });
}

/** The unexpired authority through which a client would trust a certificate and the chain after it. */
export function anchorOf(chainPem: string, authorities: string[]): string | undefined {
  const current = authorities.filter(isUnexpired);
  const chain = certificatesIn(chainPem);
  for (const [index, link] of chain.entries()) {
    if (!isUnexpired(link)) break;
    const anchor = current.find((authority) => authority === link || isSignedBy(link, authority));
    const next = chain[index + 1];
    if (anchor || !next || !isSignedBy(link, next)) return anchor;
  }
  return undefined;
}

export function isUnexpired(cert: string): boolean {
  return Date.now() <= validityOf(cert).to;
}

export function isSignedBy(cert: string, authority: string): boolean {
  const [subject, issuer] = [new X509Certificate(cert), new X509Certificate(authority)];
  return subject.issuer === issuer.subject && subject.verify(issuer.publicKey);
}
