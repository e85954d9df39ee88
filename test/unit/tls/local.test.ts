import { X509Certificate } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { localCertificate } from '../../../src/features/certificates/local.ts';

let directory;
const read = (name) => readFileSync(join(directory, name), 'utf8');
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'crd-guard-certs-'));
});
afterEach(() => rmSync(directory, { recursive: true }));

test('issues for loopback and the given hosts, with private keys', async () => {
  const { cert } = await localCertificate(directory, ['guard.example', '10.1.2.3']);
  const certificate = new X509Certificate(cert);
  expect(certificate.subjectAltName).toBe(
    'DNS:localhost, IP Address:127.0.0.1, IP Address:0:0:0:0:0:0:0:1, DNS:guard.example, IP Address:10.1.2.3',
  );
  expect(certificate.checkIssued(new X509Certificate(read('ca.crt')))).toBe(true);
  expect(read('tls.crt')).toBe(cert);
  for (const key of ['ca.key', 'tls.key']) expect(statSync(join(directory, key)).mode & 0o777).toBe(0o600);
});

test('reuses a valid certificate, and keeps the CA when a name is added or a key is damaged', async () => {
  const first = await localCertificate(directory, []);
  const authority = read('ca.crt');
  expect(await localCertificate(directory, ['localhost'])).toEqual(first);
  const second = await localCertificate(directory, ['guard.example']);
  expect(second.cert).not.toBe(first.cert);
  writeFileSync(join(directory, 'tls.key'), 'damaged');
  expect((await localCertificate(directory, [])).cert).not.toBe(second.cert);
  expect(read('ca.crt')).toBe(authority);
});

test('two starts at once share one CA', async () => {
  const [one, other] = await Promise.all([localCertificate(directory, []), localCertificate(directory, [])]);
  expect(one).toEqual(other);
});

test("never overwrites someone else's certificate", async () => {
  writeFileSync(join(directory, 'tls.crt'), rootCertificates[0]);
  await expect(localCertificate(directory, [])).rejects.toThrow(/tls\.crt was not made by crd-guard/);
  expect(read('tls.crt')).toBe(rootCertificates[0]);
});
