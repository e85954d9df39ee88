import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import forge from 'node-forge';

const DAY_MS = 24 * 60 * 60 * 1000;

let shared: { cert: string; key: string } | undefined;

function selfSign() {
  const pair = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const key = pair.privateKey.export({ type: 'pkcs1', format: 'pem' }) as string;
  const signer = forge.pki.privateKeyFromPem(key);
  const name = [{ name: 'commonName', value: 'crd-guard tests' }];
  const cert = forge.pki.createCertificate();
  cert.publicKey = forge.pki.setRsaPublicKey(signer.n, signer.e);
  cert.serialNumber = '01';
  cert.validity.notBefore = new Date(Date.now() - DAY_MS);
  cert.validity.notAfter = new Date(Date.now() + 365 * DAY_MS);
  cert.setSubject(name);
  cert.setIssuer(name);
  cert.setExtensions([
    { name: 'basicConstraints', cA: true },
    {
      name: 'subjectAltName',
      altNames: [
        { type: 7, ip: '127.0.0.1' },
        { type: 2, value: 'localhost' },
      ],
    },
  ]);
  cert.sign(signer, forge.md.sha256.create());
  return { cert: forge.pki.certificateToPem(cert), key };
}

/** A certificate for 127.0.0.1 and localhost that is its own CA, as PEM. One for the whole run. */
export function loopbackCertificate() {
  const pool = process.env.CRD_GUARD_TEST_POOL;
  const read = (file: string) => readFileSync(join(pool!, file), 'utf8');
  return (shared ??= pool ? { cert: read('tls.crt'), key: read('tls.key') } : selfSign());
}

export function writeCertificate(dir: string) {
  const { cert, key } = loopbackCertificate();
  const files = { certFile: join(dir, 'tls.crt'), keyFile: join(dir, 'tls.key') };
  writeFileSync(files.certFile, cert);
  writeFileSync(files.keyFile, key, { mode: 0o600 });
  return files;
}
