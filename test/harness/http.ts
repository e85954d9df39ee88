import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text as readText } from 'node:stream/consumers';

export interface Reply {
  status: number;
  /** Parsed when the reply is JSON, else the text. */
  body: any;
  /** The texts of the Warning headers, which is how admission warnings arrive. */
  warnings: string[];
  headers: IncomingHttpHeaders;
}

export interface RequestOptions {
  /** Defaults to JSON, and to a merge patch for PATCH. */
  contentType?: string;
  headers?: Record<string, string>;
  token?: string;
}

/** A string or Buffer is sent as it is, anything else as JSON. */
export type Send = (method: string, path: string, body?: unknown, options?: RequestOptions) => Promise<Reply>;

/** A client with kept-alive connections that trusts only `ca`. */
export function httpsClient(url: string, ca: string, defaultToken?: string) {
  const agent = new Agent({ keepAlive: true, ca });
  const send: Send = async (method, path, body, { contentType, headers, token = defaultToken } = {}) => {
    const isRaw = body === undefined || typeof body === 'string' || Buffer.isBuffer(body);
    const payload = isRaw ? body : JSON.stringify(body);
    const defaultType = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const allHeaders = {
      ...(payload !== undefined && {
        'content-type': contentType ?? defaultType,
        'content-length': Buffer.byteLength(payload),
      }),
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url + path, { method, agent, headers: allHeaders }, resolve)
        .on('error', reject)
        .end(payload);
    });
    const text = await readText(response);
    return {
      status: response.statusCode!,
      body: text && response.headers['content-type']?.includes('json') ? JSON.parse(text) : text,
      warnings: (response.headersDistinct.warning ?? []).map((header) =>
        header.replace(/^\d+ \S+ "(.*)"$/, '$1').replace(/\\(.)/g, '$1'),
      ),
      headers: response.headers,
    };
  };
  return { send, close: () => agent.destroy() };
}

/** The body of a 2xx reply. Throws on any other. */
export async function ok(request: Reply | Promise<Reply>): Promise<any> {
  const { status, body } = await request;
  if (status >= 300) throw new Error(`HTTP ${status}: ${body?.message ?? JSON.stringify(body)}`);
  return body;
}
