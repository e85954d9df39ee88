import type { Server, ServerOptions } from 'node:https';
import type { TLSSocket } from 'node:tls';
import { fastify, type FastifyInstance, type onRequestHookHandler } from 'fastify';
import type { Logger } from 'pino';
import { limitHeapGrowth } from '../util/heap.ts';
import { MAX_BODY_BYTES, parseBody } from './body.ts';
import { type CallerRules, whyRefused } from './callers.ts';
import type { Guard } from './guard.ts';
import { Intake, type Ticket } from './intake.ts';

/** The API server's default and its maximum. */
const DEFAULT_TIMEOUT_S = 10;
const MAX_TIMEOUT_S = 30;

/** Longer than the API server's 90 s, so that it never sends a review on a connection that is being closed. */
const KEEP_ALIVE_MS = 120_000;
const REFUSAL_LOG_INTERVAL_MS = 60_000;

export interface AppOptions {
  https: ServerOptions;
  log: Logger;
  callers: CallerRules;
  isReady: () => boolean;
}

export function createApp(
  guard: Guard,
  { https, log, callers, isReady }: AppOptions,
): FastifyInstance<Server> {
  limitHeapGrowth();
  const app = fastify({
    https,
    bodyLimit: MAX_BODY_BYTES,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: 2 * MAX_TIMEOUT_S * 1000,
  });

  // Fastify's own parser refuses `__proto__` and `constructor`, which are legal property names in a CRD.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, body, done) => {
    try {
      done(null, parseBody(body as Buffer));
    } catch (error) {
      done(error as Error);
    }
  });

  const intake = new Intake();
  app.decorateRequest('ticket');
  const queue: onRequestHookHandler = (request, reply, done) => {
    const ticket = intake.admit(Number(request.headers['content-length']) || 0, reply.raw);
    request.setDecorator('ticket', ticket);
    if (ticket.turn) void ticket.turn.then(() => done());
    else done();
  };

  const onRequest = [checkCaller(callers, log), queue];
  for (const [path, handle] of guard.handlers) {
    const route = callers.tokens ? `${path}/:token?` : path;
    app.post<{ Querystring: { timeout?: string } }>(route, { onRequest }, (request) =>
      request
        .getDecorator<Ticket>('ticket')
        .run(timeoutMs(request.query.timeout), (leftMs) => handle(request.body, leftMs)),
    );
  }
  app.get('/healthz', () => 'ok');
  app.get('/readyz', (_request, reply) => (isReady() ? reply.send('ok') : reply.code(503).send('not ready')));
  app.get('/metrics', (_request, reply) => {
    void reply.type(guard.registry.contentType);
    return guard.registry.metrics();
  });
  return app;
}

/** Runs before the body is read, so that a stranger cannot make the guard hold or parse one. */
function checkCaller(callers: CallerRules, log: Logger): onRequestHookHandler {
  let loggedAt = -Infinity;
  return (request, reply, done) => {
    const { token } = request.params as { token?: string };
    const refusal = whyRefused(callers, request.socket as TLSSocket, token);
    if (!refusal) return done();
    if (Date.now() - loggedAt >= REFUSAL_LOG_INTERVAL_MS) {
      loggedAt = Date.now();
      log.warn({ address: request.ip }, `refused a caller: ${refusal}`);
    }
    void reply.code(403).send('crd-guard takes reviews from the API server only');
  };
}

/** The API server appends `?timeout=10s`, always in whole seconds. */
function timeoutMs(timeout: string | undefined): number {
  const seconds = Number(/^([\d.]+)s$/.exec(timeout ?? '')?.[1]) || DEFAULT_TIMEOUT_S;
  return Math.min(seconds, MAX_TIMEOUT_S) * 1000;
}
