import type { Server, ServerOptions } from 'node:https';
import { fastify, type FastifyInstance } from 'fastify';
import { MalformedReview } from './admission-review.ts';
import type { Guard } from './guard.ts';

/** A review holds two CRDs of up to 3 MiB each, which grow when Go escapes `<`, `>` and `&` as six characters. */
export const MAX_BODY_BYTES = 16 * 2 ** 20;

/** The API server's default and its maximum. */
const DEFAULT_TIMEOUT_S = 10;
const MAX_TIMEOUT_S = 30;

export function createApp(guard: Guard, https: ServerOptions): FastifyInstance<Server> {
  const app = fastify({ https, bodyLimit: MAX_BODY_BYTES });

  // Fastify's own parser refuses `__proto__` and `constructor`, which are legal property names in a CRD.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, body, done) => {
    try {
      done(null, JSON.parse(body.toString()));
    } catch {
      // The parser's message would quote the body.
      done(new MalformedReview('the body is not valid JSON'));
    }
  });

  for (const [path, handle] of guard.handlers) {
    app.post<{ Querystring: { timeout?: string } }>(path, (request) =>
      handle(request.body, timeoutMs(request.query.timeout)),
    );
  }
  app.get('/healthz', () => 'ok');
  app.get('/readyz', () => 'ok');
  app.get('/metrics', (_request, reply) => {
    void reply.type(guard.registry.contentType);
    return guard.registry.metrics();
  });
  return app;
}

/** The API server appends `?timeout=10s`, always in whole seconds. */
function timeoutMs(timeout: string | undefined): number {
  const seconds = Number(/^([\d.]+)s$/.exec(timeout ?? '')?.[1]) || DEFAULT_TIMEOUT_S;
  return Math.min(seconds, MAX_TIMEOUT_S) * 1000;
}
