import { readFile } from 'node:fs/promises';
import type { Server, ServerOptions } from 'node:https';
import type { FastifyInstance } from 'fastify';
import { pino } from 'pino';
import { Gauge } from 'prom-client';
import { followCertificate } from '../features/certificates/follow.ts';
import { certificatesIn, validityOf } from '../features/certificates/inspect.ts';
import { createApp } from './app.ts';
import { drainable } from './drain.ts';
import { createGuard, type GuardParts } from './guard.ts';
import type { ServeSettings } from './settings.ts';

/** Resolves once the webhook listens, to the function that shuts it down with no review lost. */
export async function serve(
  { policy, client }: Omit<GuardParts, 'log'>,
  options: ServeSettings,
): Promise<() => Promise<void>> {
  const { mode, readerRole } = options;
  const log = pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const clientTls = await loadClientTls(options);
  if (readerRole && !client)
    throw new Error('--reader-role needs a cluster: run in a pod, or pass --kubeconfig');

  const expiry = new Gauge({
    name: 'crd_guard_certificate_expiry_timestamp_seconds',
    help: 'When the certificate being served expires',
    registers: [],
  });
  let https = clientTls;
  let server: Server | undefined;
  const guard = createGuard({ policy, log, client }, options);
  const [installation] = await Promise.all([
    followCertificate(options, { client, log, stopping: guard.stopping }, (pair) => {
      https = { ...clientTls, ...pair };
      server?.setSecureContext(https);
      const expires = validityOf(pair.cert).to;
      expiry.set(expires / 1000);
      if (server) log.info({ expires: new Date(expires) }, 'serving a new certificate');
    }),
    guard.started,
  ]);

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
  log.info({ address, mode, liveObjects: client !== undefined }, 'listening');
  return async () => {
    isStopping = true;
    log.info('shutting down');
    await drain(options.shutdownDelay);
    await guard.stop();
  };
}

/** The handshake asks for a client certificate without insisting, since probes and Prometheus have none. */
async function loadClientTls({ clientCa, clientName }: ServeSettings): Promise<ServerOptions> {
  if (clientCa === undefined) {
    if (clientName) throw new Error('--client-name needs --client-ca');
    return {};
  }
  const ca = certificatesIn(await readFile(clientCa, 'utf8'));
  if (ca.length === 0) throw new Error(`${clientCa} holds no PEM certificate`);
  return { ca, requestCert: true, rejectUnauthorized: false };
}

async function listen(app: FastifyInstance<Server>, { host, port }: ServeSettings): Promise<string> {
  try {
    // For this name Fastify opens a second server, which would miss new certificates and the drain.
    return await app.listen({ host: host === 'localhost' ? '127.0.0.1' : host, port });
  } catch (error) {
    // `::` takes both families, except on a node whose kernel has no IPv6.
    if (host !== '::' || (error as NodeJS.ErrnoException).code !== 'EAFNOSUPPORT') throw error;
    return app.listen({ host: '0.0.0.0', port });
  }
}
