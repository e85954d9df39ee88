import forge from 'node-forge';
import { loopbackCertificate } from './certificate.ts';
import { uniqueName } from './fixtures.ts';

/** A certificate with just these node-forge extensions, which `authority` signs, or else its own key. */
export function issueVariant(
  extensions: object[],
  authority?: { cert: string; key: string },
  { commonName = uniqueName('test'), serial = '01' } = {},
) {
  const { pki } = forge;
  const { cert, key } = loopbackCertificate();
  const issued = pki.certificateFromPem(cert);
  issued.serialNumber = serial;
  issued.setSubject([{ name: 'commonName', value: commonName }]);
  issued.setIssuer((authority ? pki.certificateFromPem(authority.cert) : issued).subject.attributes);
  issued.setExtensions(extensions);
  issued.sign(pki.privateKeyFromPem(authority?.key ?? key), forge.md.sha256.create());
  return { cert: pki.certificateToPem(issued), key };
}

/** A client certificate that `authority` signs. */
export function issueClient(authority: { cert: string; key: string }, commonName: string) {
  return issueVariant([{ name: 'extKeyUsage', clientAuth: true }], authority, { commonName });
}
