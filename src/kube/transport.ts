import { addAbortListener } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { KubeError } from './errors.ts';

export interface HttpCall {
  method: string;
  /** Path and query. */
  target: string;
  headers: Record<string, string>;
  body: string | undefined;
  signal: AbortSignal | undefined;
}

export type Transport = (call: HttpCall) => Promise<IncomingMessage>;

/** Longer than the API server's own limit of 60 s on a request, and than a watch lasts. */
const SILENCE_LIMIT_MS = 90_000;

/** client-node reads files, or runs a plugin whose token has no expiry, each time that it is asked. */
const CREDENTIALS_LIFE_MS = 60_000;

/** Authenticated HTTP to the current cluster of a kubeconfig. */
export function createTransport(config: KubeConfig, server: string): Transport {
  const { request, Agent } = server.startsWith('https:') ? https : http;
  // client-node opens a connection per call, which pages ten times slower.
  const keptAlive = new Agent({ keepAlive: true });
  const base = server.replace(/\/+$/, '');

  async function authenticate(): Promise<https.RequestOptions> {
    const options: https.RequestOptions = { headers: { 'user-agent': 'crd-guard' } };
    try {
      await config.applyToHTTPSOptions(options);
    } catch (error) {
      renewAt = 0;
      throw new KubeError(`cannot get credentials for ${base}: ${(error as Error).message.trim()}`, 401);
    }
    // A token file usually ends in a newline, which no header may hold.
    const headers = options.headers as Record<string, string>;
    if (headers['Authorization']) headers['Authorization'] = headers['Authorization'].trim();
    return config.getCurrentCluster()?.proxyUrl ? options : { ...options, agent: keptAlive };
  }
  let credentials: Promise<https.RequestOptions> | undefined;
  let renewAt = 0;

  async function send(call: HttpCall): Promise<IncomingMessage> {
    if (!credentials || Date.now() >= renewAt) {
      renewAt = Date.now() + CREDENTIALS_LIFE_MS;
      credentials = authenticate();
    }
    const { method, target, body, signal } = call;
    const options = await (signal ? unlessAborted(credentials, signal) : credentials);
    const headers = { ...(options.headers as OutgoingHttpHeaders), ...call.headers };
    return new Promise((resolve, reject) => {
      const sent = request(
        base + target,
        { ...options, method, headers, signal, timeout: SILENCE_LIMIT_MS },
        resolve,
      );
      sent.on('timeout', () => sent.destroy(new Error('no answer')));
      sent.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as it is reused. Only a read is safe to repeat.
        const wasIdle = sent.reusedSocket && !hasReply && error.code === 'ECONNRESET';
        if (signal?.aborted) reject(error);
        else if (wasIdle && method === 'GET') resolve(send(call));
        else reject(new KubeError(`cannot reach the cluster at ${base}: ${error.message || error.code}`, 0));
      });
      let hasReply = false;
      sent.once('response', () => (hasReply = true)).end(body);
    });
  }

  return async (call) => {
    const response = await send(call);
    if (response.statusCode !== 401) return response;
    // The token was rotated or ran out since it was read.
    response.resume();
    renewAt = 0;
    return send(call);
  };
}

/** A credential plugin can take longer than the caller has. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason as Error));
    void work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}
