import { readFile } from 'node:fs/promises';
import type { Server, ServerOptions } from 'node:https';
import type { FastifyInstance } from 'fastify';
import { pino } from 'pino';
import { Gauge } from 'prom-client';
import { connectInPod, connectWithKubeconfig } from '../kube/connect.ts';
import { maintainReaderRole } from '../cluster/reader-role.ts';
import { createApp } from './app.ts';
import { drainable } from './drain.ts';
import { createGuard } from './guard.ts';
import { certificatesIn, validityOf } from '../features/certificates/inspect.ts';
import { loadPolicy } from '../cli/options.ts';
import type { ServeOptions } from '../cli/serve.ts';
import { followCertificate } from '../features/certificates/follow.ts';

export async function runServe(options: ServeOptions): Promise<void> {
  const { mode, kubeconfig, namespace, readerRole, authorizeReleases } = options;
  const log = pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const policy = await loadPolicy(options);
  const clientTls = await loadClientTls(options);
  // Never a kubeconfig that happens to lie around: it may be production's.
  const client =
    kubeconfig === undefined ? connectInPod(process.env) : connectWithKubeconfig([kubeconfig], process.env);
  if (readerRole && !client)
    throw new Error('--reader-role needs a cluster: run in a pod, or pass --kubeconfig');

  // Until it listens there is nothing to drain. As process 1 of a container, it has no default way to stop.
  let shutDown = (): Promise<void> => Promise.resolve();
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => void shutDown().then(() => process.exit()));
  }

  const expiry = new Gauge({
    name: 'crd_guard_certificate_expiry_timestamp_seconds',
    help: 'When the certificate being served expires',
    registers: [],
  });
  let https = clientTls;
  let server: Server | undefined;
  const [installation, expectGrant] = await Promise.all([
    followCertificate(options, client, log, (pair) => {
      https = { ...clientTls, ...pair };
      server?.setSecureContext(https);
      const expires = validityOf(pair.cert).to;
      expiry.set(expires / 1000);
      if (server) log.info({ expires: new Date(expires) }, 'serving a new certificate');
    }),
    client && readerRole ? maintainReaderRole(client, readerRole, log) : undefined,
  ]);

  const guard = createGuard({ mode, policy, log, client, namespace, authorizeReleases, expectGrant });
  guard.registry.registerMetric(expiry);
  let isStopping = false;
  const app = createApp(guard, {
    https,
    log,
    callers: {
      tokens: installation && (() => installation.callerTokens()),
      clientNames: options.clientCa === undefined ? undefined : (options.clientName ?? []),
    },
    isReady: () => !isStopping && (installation?.isPublished() ?? true),
  });
  server = app.server;
  const drain = drainable(server);
  const address = await listen(app, options);
  shutDown = async () => {
    isStopping = true;
    log.info('shutting down');
    await drain(options.shutdownDelay);
    await guard.stop();
  };
  log.info({ address, mode, liveObjects: client !== undefined }, 'listening');
}

/** The handshake asks for a client certificate without insisting, since probes and Prometheus have none. */
async function loadClientTls({ clientCa, clientName }: ServeOptions): Promise<ServerOptions> {
  if (clientCa === undefined) {
    if (clientName) throw new Error('--client-name needs --client-ca');
    return {};
  }
  const ca = certificatesIn(await readFile(clientCa, 'utf8'));
  if (ca.length === 0) throw new Error(`${clientCa} holds no PEM certificate`);
  return { ca, requestCert: true, rejectUnauthorized: false };
}

async function listen(app: FastifyInstance<Server>, { host, port }: ServeOptions): Promise<string> {
  try {
    // For this name Fastify opens a second server, which would miss new certificates and the drain.
    return await app.listen({ host: host === 'localhost' ? '127.0.0.1' : host, port });
  } catch (error) {
    // `::` takes both families, except on a node whose kernel has no IPv6.
    if (host !== '::' || (error as NodeJS.ErrnoException).code !== 'EAFNOSUPPORT') throw error;
    return app.listen({ host: '0.0.0.0', port });
  }
}
