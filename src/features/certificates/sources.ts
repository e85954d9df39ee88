import type { KubeClient } from '../../kube/client.ts';
import { corePath } from '../../kube/paths.ts';
import { handshakeFaultOf } from './handshake.ts';
import { anchorOf, certificatesIn, faultOf, isDueForRenewal, isSignedBy, type KeyPair } from './inspect.ts';
import { issueAuthority, issueServing } from './issue.ts';

/** A Secret's `data`, decoded. */
export type SecretData = Record<string, string>;

export interface Secret {
  metadata: { resourceVersion: string };
  data?: Record<string, string>;
}

/** What the replicas should end up serving. */
export interface Target {
  /** The authorities that must be trusted before `leaf` is served. */
  authorities: string[];
  isMetBy: (serving: KeyPair) => boolean;
  leaf: () => Promise<KeyPair>;
  /** Entries that the source keeps in the replicas' Secret. */
  data: SecretData;
}

/** Throws when it has nothing that can be served. */
export type CertificateSource = (stored: SecretData, signal: AbortSignal) => Promise<Target>;

export interface Lifetimes {
  authorityMs: number;
  leafMs: number;
}

export function decodeSecret({ data = {} }: Secret): SecretData {
  return Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]),
  );
}

export function pairIn(data: SecretData, stem: 'ca' | 'tls'): KeyPair {
  return { cert: data[`${stem}.crt`] ?? '', key: data[`${stem}.key`] ?? '' };
}

/** The guard's own authority, kept in the replicas' Secret. */
export function selfManaged(host: string, { authorityMs, leafMs }: Lifetimes): CertificateSource {
  return async (stored) => {
    const kept = pairIn(stored, 'ca');
    const authority = faultOf(kept) || isDueForRenewal(kept.cert) ? await issueAuthority(authorityMs) : kept;
    return {
      authorities: certificatesIn(authority.cert),
      isMetBy: ({ cert }) => isSignedBy(cert, authority.cert) && !isDueForRenewal(cert),
      leaf: () => issueServing(authority, [host], leafMs),
      data: { 'ca.crt': authority.cert, 'ca.key': authority.key },
    };
  };
}

/** A TLS Secret that cert-manager or a person maintains. Without `ca.crt`, the end of its chain is trusted. */
export function fromSecret(
  client: KubeClient,
  namespace: string,
  name: string,
  host: string,
): CertificateSource {
  return async (_stored, signal) => {
    const data = decodeSecret(await client.request<Secret>(corePath(namespace, 'secrets', name), { signal }));
    const pair = pairIn(data, 'tls');
    const authorities = data['ca.crt'] ? certificatesIn(data['ca.crt']) : certificatesIn(pair.cert).slice(-1);
    const fault =
      faultOf(pair, { hosts: [host] }) ??
      (anchorOf(pair.cert, authorities) ? undefined : 'no valid authority in ca.crt signed it') ??
      (await handshakeFaultOf(pair, authorities));
    if (fault) throw new Error(`the certificate in Secret ${namespace}/${name} is not used: ${fault}`);
    return {
      authorities,
      isMetBy: ({ cert }) => cert === pair.cert,
      leaf: () => Promise.resolve(pair),
      data: {},
    };
  };
}
