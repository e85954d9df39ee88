import http, { type IncomingMessage } from 'node:http';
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

/** Longer than the API server's own limit of 60 s on a request, and than the gap between watch bookmarks. */
const SILENCE_LIMIT_MS = 90_000;

/** Authenticated HTTP to the current cluster of a kubeconfig. */
export function createTransport(config: KubeConfig, server: string): Transport {
  const { request, Agent } = server.startsWith('https:') ? https : http;
  // client-node opens a connection per call, which pages ten times slower.
  const keptAlive = new Agent({ keepAlive: true });
  const proxied = Boolean(config.getCurrentCluster()?.proxyUrl);
  const base = server.replace(/\/+$/, '');

  const send: Transport = async ({ method, target, headers, body, signal }) => {
    const options: https.RequestOptions = { method, headers: { ...headers, 'user-agent': 'crd-guard' } };
    // Applied on every call, so that rotated tokens and expired exec credentials are picked up.
    await config.applyToHTTPSOptions(options);
    if (!proxied) options.agent = keptAlive;
    return new Promise((resolve, reject) => {
      const call = request(base + target, { ...options, signal, timeout: SILENCE_LIMIT_MS }, resolve);
      call.on('timeout', () => call.destroy(new Error('no answer')));
      call.on('error', (error: NodeJS.ErrnoException) => {
        if (signal?.aborted) reject(error);
        // The server may close an idle connection just as it is reused. Only a read is safe to repeat.
        else if (call.reusedSocket && error.code === 'ECONNRESET' && method === 'GET') {
          resolve(send({ method, target, headers, body, signal }));
        } else
          reject(new KubeError(`cannot reach the cluster at ${base}: ${error.message || error.code}`, 0));
      });
      call.end(body);
    });
  };
  return send;
}
