import type { Running } from '../../kube/follow.ts';
import { followCertificateFiles } from './files.ts';
import type { KeyPair } from './inspect.ts';
import { Installation } from './installation.ts';
import { localCertificate } from './local.ts';

export interface CertificateSettings {
  host: string;
  namespace?: string;
  tlsCert?: string;
  tlsKey?: string;
  webhook?: string;
  identitySecret?: string;
  tlsSecret?: string;
  /** In milliseconds, as is `caLifetime`. */
  tlsLifetime: number;
  caLifetime: number;
}

/** Calls `onCertificate` with the first certificate before it resolves, and with each later one. */
export async function followCertificate(
  options: CertificateSettings,
  { client, log, stopping }: Omit<Running, 'client'> & Partial<Running>,
  onCertificate: (pair: KeyPair) => void,
): Promise<Installation | undefined> {
  const { webhook, identitySecret, tlsSecret, tlsCert, tlsKey } = options;
  if (webhook || identitySecret || tlsSecret) {
    if (!webhook || !identitySecret) throw new Error('--webhook and --identity-secret are both needed');
    if (!client) throw new Error('--webhook needs a cluster: run in a pod, or pass --kubeconfig');
    const installation = new Installation({
      client,
      log,
      stopping,
      namespace: options.namespace ?? client.namespace,
      webhook,
      secret: identitySecret,
      tlsSecret,
      lifetimes: { leafMs: options.tlsLifetime, authorityMs: options.caLifetime },
      onCertificate,
    });
    await installation.start();
    return installation;
  }
  if (tlsCert === undefined && tlsKey === undefined)
    onCertificate(await localCertificate('certs', [options.host]));
  else if (tlsCert === undefined || tlsKey === undefined)
    throw new Error('--tls-cert and --tls-key go together');
  else followCertificateFiles({ cert: tlsCert, key: tlsKey }, { log, stopping }, onCertificate);
  return undefined;
}
