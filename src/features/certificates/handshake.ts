import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { duplexPair } from 'node:stream';
import { connect, createSecureContext, TLSSocket } from 'node:tls';
import type { KeyPair } from './inspect.ts';

/** OpenSSL also takes RSA-PSS and Ed448 keys, and negative serial numbers. Go, and so the API server, does not. */
const GO_KEY_TYPES = ['rsa', 'ec', 'ed25519'];

/**
 * Why an API server that trusts `authorities` would refuse a pair, or `undefined` when it would not. A handshake
 * in memory checks what a signature does not: key usage, critical extensions and each issuer's constraints.
 */
export async function handshakeFaultOf(pair: KeyPair, authorities: string[]): Promise<string | undefined> {
  const { publicKey, serialNumber } = new X509Certificate(pair.cert);
  if (!GO_KEY_TYPES.includes(publicKey.asymmetricKeyType ?? '')) {
    return `the API server does not support ${publicKey.asymmetricKeyType} keys`;
  }
  if (serialNumber.startsWith('-')) return 'its serial number is negative';

  const [serverEnd, clientEnd] = duplexPair();
  const server = new TLSSocket(serverEnd, { isServer: true, secureContext: createSecureContext(pair) });
  const client = connect({
    socket: clientEnd,
    // As in Go, any certificate of the bundle ends a chain, and not only a root.
    secureContext: createSecureContext({ ca: authorities, allowPartialTrustChain: true }),
    // The name is `faultOf`'s to check.
    checkServerIdentity: () => undefined,
  });
  server.on('error', (error: Error) => client.destroy(error));
  try {
    await once(client, 'secureConnect');
    return undefined;
  } catch (error) {
    return `a TLS client refuses it (${(error as Error).message.trim()})`;
  } finally {
    client.destroy();
    server.destroy();
  }
}
