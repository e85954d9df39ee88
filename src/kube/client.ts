import type { IncomingMessage } from 'node:http';
import { parseExact, stringifyExact } from '../util/exact-json.ts';
import { backoff, retry, type RetryDelay } from '../util/retry.ts';
import { hasStatus, KubeError } from './errors.ts';
import type { HttpCall, Transport } from './transport.ts';

export interface RequestOptions {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  /** Defaults to a JSON merge patch for PATCH, and to JSON otherwise. */
  contentType?: string;
  accept?: string;
  /** Reads integers past 2^53 as bigints, for objects that are saved or written back. */
  exact?: boolean;
  signal?: AbortSignal;
  /** Caps the first wait before a retry, and then doubles. A starting watch cache asks for 1 s and needs a few ms. */
  maxRetryWaitMs?: number;
  /** For a watch: called once the API server has accepted it, from when no event is missed. */
  onOpen?: () => void;
}

export interface KubeResponse<T> {
  body: T;
  bytes: number;
  /** Admission and deprecation warnings. */
  warnings: string[];
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

/** As many retries as client-go makes when the API server asks it to wait. */
const MAX_RETRIES = 10;

/** Raw JSON over the Kubernetes API. The typed API of client-node renames schema keys, so it is not used. */
export class KubeClient {
  constructor(
    private readonly transport: Transport,
    /** The pod's namespace, or the context's. */
    readonly namespace: string,
    /** The last token that the kubeconfig's plugin gave, so that helm need not ask the user again. */
    readonly issuedToken: () => string | undefined = () => undefined,
  ) {}

  /** The same connection, with headers added to each request. */
  withHeaders(headers: HttpCall['headers']): KubeClient {
    const transport: Transport = (call) =>
      this.transport({ ...call, headers: { ...call.headers, ...headers } });
    return new KubeClient(transport, this.namespace);
  }

  async request<T>(path: string, options: RequestOptions = {}): Promise<T> {
    return (await this.exchange<T>(path, options)).body;
  }

  /** Like `request`, but a missing object is `undefined`. */
  async find<T>(path: string, options: RequestOptions = {}): Promise<T | undefined> {
    try {
      return await this.request<T>(path, options);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async exchange<T>(path: string, options: RequestOptions = {}): Promise<KubeResponse<T>> {
    const response = await this.open(path, options);
    const text = await readText(response);
    const warnings = (response.headersDistinct['warning'] ?? []).map(warningText);
    return { body: parse(text, options) as T, bytes: text.length, warnings };
  }

  /** One watch, until the API server ends it. An expired `resourceVersion` throws with status 410. */
  async *watch<T>(path: string, options: RequestOptions): AsyncGenerator<WatchEvent<T>> {
    const response = await this.open(path, { ...options, query: { ...options.query, watch: true } });
    try {
      options.onOpen?.();
      for await (const line of linesOf(response)) {
        const event = parse(line, options) as WatchEvent<T> | { type: 'ERROR'; object: ApiStatus };
        if (event.type === 'ERROR') throw statusError(event.object.code ?? 500, event.object);
        yield event;
      }
    } finally {
      response.destroy();
    }
  }

  /** The unread response to a request that succeeded. The caller reads it to its end, or destroys it. */
  async open(path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    const { method = 'GET', signal, maxRetryWaitMs = Infinity } = options;
    const query = Object.entries(options.query ?? {}).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(query.map(([key, value]): [string, string] => [key, String(value)]));
    const body = options.body === undefined ? undefined : stringifyExact(options.body);
    const contentType =
      options.contentType ?? (method === 'PATCH' ? 'application/merge-patch+json' : 'application/json');
    const headers = {
      accept: options.accept ?? 'application/json',
      ...(body !== undefined && { 'content-type': contentType }),
    };
    const target = search.size > 0 ? `${path}?${search.toString()}` : path;

    let askedWaitMs: number | undefined;
    const attempt = async (): Promise<IncomingMessage> => {
      askedWaitMs = undefined;
      const response = await this.transport({ method, target, headers, body, signal });
      if ((response.statusCode ?? 0) < 300) return response;
      askedWaitMs = askedWait(response);
      throw await errorIn(response);
    };
    const delayAfter: RetryDelay = (_error, failures) =>
      askedWaitMs === undefined || failures > MAX_RETRIES
        ? undefined
        : backoff(failures, maxRetryWaitMs, askedWaitMs);
    return retry(attempt, delayAfter, signal);
  }
}

/** How long the API server asks to wait, if it asks for a retry. */
function askedWait({ statusCode = 0, headers }: IncomingMessage): number | undefined {
  const seconds = Number(headers['retry-after'] ?? (statusCode === 429 ? 1 : NaN));
  return (statusCode === 429 || statusCode >= 500) && seconds >= 0 ? seconds * 1000 : undefined;
}

async function errorIn(response: IncomingMessage): Promise<KubeError> {
  const text = await readText(response);
  const isJson = response.headers['content-type']?.startsWith('application/json');
  return statusError(
    response.statusCode ?? 0,
    isJson ? (JSON.parse(text) as ApiStatus) : { message: text.trim() },
  );
}

interface ApiStatus {
  code?: number;
  reason?: string;
  message?: string;
  metadata?: { continue?: string };
}

function parse(text: string, { exact }: RequestOptions): unknown {
  return exact ? parseExact(text) : JSON.parse(text);
}

function statusError(code: number, status: ApiStatus): KubeError {
  return new KubeError(status.message || `the API server answered ${code}`, code, status);
}

/** readline would read a thousand lines ahead of a slow consumer, and each may be a large object. */
async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let partial = '';
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    yield* lines;
  }
}

async function readText(response: IncomingMessage): Promise<string> {
  return Buffer.concat((await response.toArray()) as Buffer[]).toString();
}

/** The header reads `299 - "text"`, with quotes and backslashes escaped. */
function warningText(header: string): string {
  return header.replace(/^\d+ \S+ "(.*)"$/s, '$1').replace(/\\(.)/g, '$1');
}
