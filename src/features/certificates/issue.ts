import { generateKeyPair, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import type { KeyPair } from './inspect.ts';

export const AUTHORITY_NAME = 'crd-guard-ca';

/** An API server whose clock runs behind must accept a new certificate. Short lives get a share of it. */
const MAX_BACKDATE_MS = 3_600_000;

export function issueAuthority(lifetimeMs: number): Promise<KeyPair> {
  // The suffix tells two authorities apart while both are trusted.
  return issue(`${AUTHORITY_NAME}-${randomBytes(4).toString('hex')}`, lifetimeMs, [
    { name: 'basicConstraints', critical: true, cA: true, pathLenConstraint: 0 },
    { name: 'keyUsage', critical: true, keyCertSign: true },
  ]);
}

export function issueServing(authority: KeyPair, hosts: string[], lifetimeMs: number): Promise<KeyPair> {
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
  const extensions = [
    { name: 'basicConstraints', critical: true, cA: false },
    { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames },
  ];
  return issue('crd-guard', lifetimeMs, extensions, authority);
}

async function issue(
  commonName: string,
  lifetimeMs: number,
  extensions: object[],
  authority?: KeyPair,
): Promise<KeyPair> {
  const [{ default: forge }, { publicKey, privateKey }] = await Promise.all([
    import('node-forge'),
    promisify(generateKeyPair)('rsa', {
      modulusLength: 2048,
      publicKeyEncoding: { type: 'spki', format: 'pem' },
      privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
    }),
  ]);
  const { pki } = forge;
  const certificate = pki.createCertificate();
  certificate.publicKey = pki.publicKeyFromPem(publicKey);
  // Go rejects a serial that has its top bit set or starts with a zero byte.
  certificate.serialNumber = `40${randomBytes(15).toString('hex')}`;
  certificate.validity.notBefore = new Date(Date.now() - Math.min(MAX_BACKDATE_MS, lifetimeMs / 10));
  certificate.validity.notAfter = new Date(Date.now() + lifetimeMs);
  certificate.setSubject([{ name: 'commonName', value: commonName }]);

  const issuer = authority ? pki.certificateFromPem(authority.cert) : certificate;
  certificate.setIssuer(issuer.subject.attributes);
  certificate.setExtensions([
    ...extensions,
    { name: 'subjectKeyIdentifier' },
    { name: 'authorityKeyIdentifier', keyIdentifier: issuer.generateSubjectKeyIdentifier().getBytes() },
  ]);
  certificate.sign(pki.privateKeyFromPem(authority?.key ?? privateKey), forge.md.sha256.create());
  return { cert: pki.certificateToPem(certificate).replaceAll('\r', ''), key: privateKey };
}
