import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { unlessAborted } from '../util/abort.ts';
import type { Credentials, Headers } from './credentials.ts';
import { KubeError } from './errors.ts';

export interface HttpCall {
  method: string;
  /** Path and query. */
  target: string;
  headers: Headers;
  body: string | undefined;
  signal: AbortSignal | undefined;
}

export type Transport = (call: HttpCall) => Promise<IncomingMessage>;

/** Longer than the API server's own limit of 60 s on a request, and than a watch lasts. */
const SILENCE_LIMIT_MS = 90_000;
/** An address that drops packets never refuses. kubectl waits as long. */
const CONNECT_LIMIT_MS = 30_000;

/** Authenticated HTTP to an API server. */
export function createTransport(server: string, load: () => Promise<Credentials>): Transport {
  const { request, Agent } = server.startsWith('https:') ? https : http;
  const keptAlive = new Agent({ keepAlive: true });
  let current: Promise<https.RequestOptions> | undefined;
  let renewAt = 0;

  function credentials(): Promise<https.RequestOptions> {
    if (current && Date.now() < renewAt) return current;
    // Calls that come meanwhile wait for the same answer, so that a plugin asks the user once.
    renewAt = Infinity;
    return (current = load().then(
      (loaded) => {
        renewAt = loaded.renewAt;
        return { agent: keptAlive, ...loaded.options };
      },
      (error: Error) => {
        renewAt = 0;
        throw new KubeError(`cannot get credentials for ${server}: ${error.message.trim()}`, 401);
      },
    ));
  }

  async function send(call: HttpCall, pending: Promise<https.RequestOptions>): Promise<IncomingMessage> {
    const { method, target, body, signal } = call;
    const options = await (signal ? unlessAborted(pending, signal) : pending);
    const headers = { ...(options.headers as Headers), ...call.headers };
    return new Promise((resolve, reject) => {
      const sent = request(
        server + target,
        { ...options, method, headers, signal, timeout: CONNECT_LIMIT_MS },
        resolve,
      );
      // This takes over once the socket is connected.
      sent.setTimeout(SILENCE_LIMIT_MS);
      sent.on('timeout', () => sent.destroy(new Error('no answer')));
      sent.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as it is reused. Only a read is safe to repeat.
        const wasIdle = sent.reusedSocket && !hasReply && error.code === 'ECONNRESET';
        if (signal?.aborted) reject(error);
        else if (wasIdle && method === 'GET') resolve(send(call, pending));
        else
          reject(new KubeError(`cannot reach the cluster at ${server}: ${error.message || error.code}`, 0));
      });
      let hasReply = false;
      // As bytes: with text, Node would write the headers in the text's encoding.
      sent.once('response', () => (hasReply = true)).end(body === undefined ? undefined : Buffer.from(body));
    });
  }

  return async (call) => {
    const used = credentials();
    const response = await send(call, used);
    if (response.statusCode !== 401) return response;
    // The token was rotated or ran out since it was read.
    response.resume();
    if (current === used) renewAt = 0;
    return send(call, credentials());
  };
}
