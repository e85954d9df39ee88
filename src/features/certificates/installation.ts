import { followObject, type Running } from '../../kube/follow.ts';
import { corePath, WEBHOOK_CONFIGURATIONS_PATH } from '../../kube/paths.ts';
import { Reconciler } from '../../kube/reconciler.ts';
import { waitUntil } from '../../util/retry.ts';
import { CallerTokens, TOKEN_LIFETIME_MS } from './caller-token.ts';
import { certificatesIn, type KeyPair } from './inspect.ts';
import { dataFor, identityIn, Rotation, type Identity } from './rotation.ts';
import {
  decodeSecret,
  fromSecret,
  selfManaged,
  type CertificateSource,
  type Lifetimes,
  type Secret,
  type SecretData,
  type Target,
} from './sources.ts';
import {
  publish,
  publishedIn,
  webhookConfigurationPath,
  type WebhookConfiguration,
} from './webhook-configuration.ts';

export interface InstallationOptions extends Running {
  namespace: string;
  /** The name of the ValidatingWebhookConfiguration, and of the Service that it calls. */
  webhook: string;
  /** The Secret that the replicas share. It must exist: the right to create Secrets can mint tokens. */
  secret: string;
  /** A Secret to take the certificate from, in place of the guard's own authority. */
  tlsSecret: string | undefined;
  lifetimes: Lifetimes;
  onCertificate: (pair: KeyPair) => void;
}

/** Time for every API server and replica to hear of a write, which normally takes milliseconds. */
const MAX_SETTLE_MS = 5000;
const FIRST_PUBLICATION_MS = 500;

/** Keeps the replicas' certificate and caller token, and the webhook configuration, in agreement. */
export class Installation {
  private readonly reconciler: Reconciler;
  private readonly source: CertificateSource;
  private readonly rotation: Rotation;
  private readonly settleMs: number;
  private readonly tokens: CallerTokens;
  private identity: Identity | undefined;
  private publishedAt = Infinity;

  constructor(private readonly options: InstallationOptions) {
    const { client, namespace, webhook, tlsSecret, lifetimes } = options;
    const host = `${webhook}.${namespace}.svc`;
    this.settleMs = Math.min(MAX_SETTLE_MS, Math.min(lifetimes.leafMs, lifetimes.authorityMs) / 30);
    this.rotation = new Rotation(host, this.settleMs);
    this.tokens = new CallerTokens(Math.min(TOKEN_LIFETIME_MS, lifetimes.leafMs), this.settleMs);
    this.source = tlsSecret ? fromSecret(client, namespace, tlsSecret, host) : selfManaged(host, lifetimes);
    this.reconciler = new Reconciler(options, 'maintain the certificate', (signal) => this.pass(signal));
  }

  /** Resolves once there is a certificate to serve. */
  async start(): Promise<void> {
    const { namespace, webhook, secret, tlsSecret, stopping } = this.options;
    const wake = (): void => this.reconciler.wake();
    void followObject(this.options, WEBHOOK_CONFIGURATIONS_PATH, webhook, wake);
    for (const name of [secret, tlsSecret]) {
      if (name) void followObject(this.options, corePath(namespace, 'secrets'), name, wake);
    }
    await this.reconciler.start(this.settleMs);
    await waitUntil(() => this.identity !== undefined, { everyMs: 100, signal: stopping });
  }

  /** Stays true when the API server is away, so that its restart does not take every replica out of service. */
  isPublished(): boolean {
    return Date.now() - this.publishedAt >= FIRST_PUBLICATION_MS;
  }

  callerTokens(): string[] {
    return this.tokens.accepted();
  }

  private async pass(signal: AbortSignal): Promise<void> {
    const { client, log, webhook } = this.options;
    // Read before the Secret: if another replica gets ahead in between, the write of what is stale conflicts.
    const configuration = await client.find<WebhookConfiguration>(webhookConfigurationPath(webhook), {
      signal,
    });
    const published = configuration ? publishedIn(configuration) : [];
    const trusted = certificatesIn(published[0]?.bundle ?? '').filter((authority) =>
      published.every(({ bundle }) => bundle.includes(authority)),
    );
    const publishedTokens = published.flatMap(({ token }) => token ?? []);
    const problem = await this.agree(trusted, publishedTokens, signal);
    if (!this.identity) throw problem;

    const token = this.tokens.toPublish(publishedTokens);
    if (!configuration) throw new Error(`ValidatingWebhookConfiguration ${webhook} does not exist`);
    if (await publish(client, configuration, { bundle: this.identity.bundle, token }, signal)) {
      log.info({ webhookConfiguration: webhook }, 'set the caBundle and the path');
    }
    this.publishedAt = Math.min(this.publishedAt, Date.now());
    if (problem) throw problem;
  }

  /** Brings the Secret a step forward and adopts it. Returns a problem that leaves the old certificate serving. */
  private async agree(
    trusted: string[],
    publishedTokens: string[],
    signal: AbortSignal,
  ): Promise<Error | undefined> {
    const { client, namespace, secret: name } = this.options;
    const path = corePath(namespace, 'secrets', name);
    const secret = await client.find<Secret>(path, { signal });
    if (!secret) return new Error(`Secret ${namespace}/${name} does not exist; helm upgrade puts it back`);
    const stored = decodeSecret(secret);

    let problem: Error | undefined;
    const target = await this.source(stored, signal).catch((error: Error) => {
      problem = error;
      return standStill(stored['tls.crt'] ? identityIn(stored) : this.identity, error);
    });
    const identity = await this.rotation.next(stored, trusted, target, this.identity);
    const tokens = this.tokens.next(stored, publishedTokens);
    const changes = Object.entries({ ...target.data, ...dataFor(identity), ...tokens }).filter(
      ([key, value]) => (stored[key] ?? '') !== value,
    );
    if (changes.length > 0) {
      const stringData: SecretData = Object.fromEntries(changes);
      const body = { metadata: { resourceVersion: secret.metadata.resourceVersion }, stringData };
      await client.request(path, { method: 'PATCH', body, signal });
    }
    if (identity.serving.cert !== this.identity?.serving.cert) this.options.onCertificate(identity.serving);
    this.identity = identity;
    this.tokens.adopt(tokens);
    return problem;
  }
}

/** The target while the source is broken: keep what there is. */
function standStill(identity: Identity | undefined, cause: Error): Target {
  return {
    authorities: certificatesIn(identity?.bundle ?? ''),
    isMetBy: () => true,
    leaf: () => Promise.reject(cause),
    data: {},
  };
}
