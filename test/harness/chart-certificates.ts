import forge from 'node-forge';
import { loopbackCertificate } from './certificate.ts';

/** A client certificate that `authority` signs. */
export function issueClient(authority: { cert: string; key: string }, commonName: string) {
  const { pki } = forge;
  const { cert, key } = loopbackCertificate();
  const client = pki.certificateFromPem(cert);
  client.setSubject([{ name: 'commonName', value: commonName }]);
  client.setIssuer(pki.certificateFromPem(authority.cert).subject.attributes);
  client.setExtensions([{ name: 'extKeyUsage', clientAuth: true }]);
  client.sign(pki.privateKeyFromPem(authority.key), forge.md.sha256.create());
  return { cert: pki.certificateToPem(client), key };
}
