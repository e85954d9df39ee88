// Turns a kubeconfig's cluster and user into the options of an HTTP request.
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { ClusterEntry, UserEntry } from './kubeconfig.ts';
import { type PluginCredentials, runPlugin } from './plugin.ts';
import { type Environment, proxyFor } from './proxy.ts';

export type Headers = Record<string, string | string[]>;

export interface Credentials {
  options: RequestOptions;
  /** When to ask again, in milliseconds since the epoch. */
  renewAt: number;
  /** Set when a plugin gave a token. */
  issuedToken?: string;
}

/** A token or certificate in a file may be rotated. */
const FILE_LIFE_MS = 60_000;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

export async function loadCredentials(
  cluster: ClusterEntry & { server: string },
  configuredUser: UserEntry,
  environment: Environment,
): Promise<Credentials> {
  const isSecure = cluster.server.startsWith('https:');
  // Credentials never leave this machine in the clear.
  const user = isSecure || LOOPBACK.test(new URL(cluster.server).hostname) ? configuredUser : {};
  const token = await tokenOf(user);
  const hasOwn = token || user.username || user['client-certificate'] || user['client-certificate-data'];
  const issued: PluginCredentials | undefined =
    user.exec && !hasOwn ? await runPlugin(user.exec, cluster, environment) : undefined;
  const proxyUrl = cluster['proxy-url'] ?? proxyFor(cluster.server, environment);

  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: cluster.server,
      caFile: cluster['certificate-authority'],
      caData: cluster['certificate-authority-data'],
      tlsServerName: cluster['tls-server-name'],
      // client-node refuses plain HTTP, as `kubectl proxy` speaks it, unless verification is off.
      skipTLSVerify: cluster['insecure-skip-tls-verify'] === true || !isSecure,
      proxyUrl,
    },
    {
      name: 'user',
      // A token file usually ends in a newline, which no header may hold.
      token: (token ?? issued?.token)?.trim(),
      username: user.username,
      password: user.password ?? '',
      certFile: user['client-certificate'],
      keyFile: user['client-key'],
      certData: base64(issued?.clientCertificateData) ?? user['client-certificate-data'],
      keyData: base64(issued?.clientKeyData) ?? user['client-key-data'],
      authProvider: token ? undefined : user['auth-provider'],
    },
  );
  const options: RequestOptions = {
    headers: { 'user-agent': 'crd-guard', ...impersonation(configuredUser) },
  };
  await config.applyToHTTPSOptions(options);
  // Its direct agent opens a connection per call, which pages ten times slower.
  if (!proxyUrl) delete options.agent;
  const renewAt = issued
    ? Date.parse(issued.expirationTimestamp ?? '') || Infinity
    : Date.now() + FILE_LIFE_MS;
  return { options, renewAt, issuedToken: issued?.token };
}

async function tokenOf({
  token,
  tokenFile,
  'auth-provider': provider,
}: UserEntry): Promise<string | undefined> {
  // A refresh is left to kubectl, which saves the next refresh token: the provider may honour each only once.
  if (provider?.name === 'oidc') return token ?? unexpired(provider.config?.['id-token']);
  if (!tokenFile) return token;
  return readFile(tokenFile, 'utf8').catch((error: unknown) => token ?? Promise.reject(error));
}

function unexpired(idToken = ''): string {
  const claims = Buffer.from(idToken.split('.')[1] ?? '', 'base64url').toString();
  if (Number(/"exp"\s*:\s*(\d+)/.exec(claims)?.[1]) * 1000 > Date.now()) return idToken;
  throw new Error('its OIDC id-token has run out. Any kubectl command, such as `kubectl version`, renews it');
}

function base64(text: string | undefined): string | undefined {
  return text ? Buffer.from(text).toString('base64') : undefined;
}

/** The headers with which a request acts as someone else. */
export function impersonation(user: UserEntry): Headers {
  if (!user.as) return {};
  const extra = Object.entries(user['as-user-extra'] ?? {}).map(([key, values]) => [
    `impersonate-extra-${encodeURIComponent(key)}`,
    values.map(asHeaderValue),
  ]);
  return {
    'impersonate-user': asHeaderValue(user.as),
    'impersonate-group': (user['as-groups'] ?? []).map(asHeaderValue),
    'impersonate-uid': user['as-uid'] ?? [],
    ...(Object.fromEntries(extra) as Headers),
  };
}

/** Node writes a header as Latin-1, and Go reads it as UTF-8. */
function asHeaderValue(text: string): string {
  return Buffer.from(text).toString('latin1');
}
