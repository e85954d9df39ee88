import { X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:tls';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { issueAuthority, issueServing } from '../../../src/features/certificates/issue.ts';
import { eventually, run, runCli, startGuard, succeed, tempDir } from '../../harness/index.ts';

async function servedBy({ port }) {
  const socket = connect({ host: '127.0.0.1', port, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const certificate = socket.getPeerX509Certificate();
  socket.destroy();
  return certificate.toString();
}

test('certificate files reload, EC keys included, and a bad pair keeps the old one serving', async () => {
  const guard = await startGuard();
  const { certFile, keyFile } = guard;
  // Opened now, this connection outlives the change of certificate.
  const metrics = async () => (await guard.request('GET', '/metrics')).body;
  const ec = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', '/CN=ec'];
  await succeed(run('openssl', ['req', '-x509', ...ec, '-keyout', keyFile, '-out', certFile]));
  const good = readFileSync(certFile, 'utf8');
  await eventually(async () => expect(await servedBy(guard)).toBe(good));
  const expiry = Date.parse(new X509Certificate(good).validTo) / 1000;
  expect(await metrics()).toContain(`crd_guard_certificate_expiry_timestamp_seconds ${expiry}\n`);

  const authority = await issueAuthority(60_000);
  for (const [{ cert, key }, fault] of [
    [await issueServing(authority, ['localhost'], -60_000), 'expired'],
    [{ cert: good, key: authority.key }, 'belongs to another certificate'],
    [{ cert: '', key: '' }, 'not a usable PEM'],
  ]) {
    writeFileSync(certFile, cert);
    writeFileSync(keyFile, key);
    await eventually(() => guard.output.stdout.includes(fault));
    expect(await servedBy(guard)).toBe(good);
  }
  await guard.stop();
});

test('a bad pair at start-up is an error that names the file', async () => {
  const file = join(tempDir().path, 'bad.pem');
  writeFileSync(file, 'bad');
  const result = await runCli(['serve', '--port', '0', '--tls-cert', file, '--tls-key', file]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(`cannot serve ${file}`) });
});
