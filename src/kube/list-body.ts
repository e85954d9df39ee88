import { parseExact } from '../util/exact-json.ts';
import { KubeError } from './errors.ts';

export interface ListMetadata {
  continue?: string;
  remainingItemCount?: number;
  resourceVersion: string;
}

/** Some items of one response. */
export interface Piece<T> {
  items: T[];
  bytes: number;
  /** Only the last piece has it, since for custom resources it follows the items. */
  metadata?: ListMetadata;
}

/** The most text that is parsed at once, give or take one object. */
const PIECE_BYTES = 2 * 2 ** 20;

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] =
  Buffer.from('"\\,{}[]');
const CONNECTION_ERRORS = new Set<unknown>(['ECONNRESET', 'ETIMEDOUT', 'ERR_STREAM_PREMATURE_CLOSE']);
const START = Buffer.from('{"items":[');

/** Reads the response to a list in pieces of bounded size, however long it is. */
export async function* readPieces<T>(
  response: AsyncIterable<Buffer>,
  exact = false,
): AsyncGenerator<Piece<T>> {
  const splitter = new Splitter();
  let metadata: ListMetadata | undefined;
  const parse = (text: string, isLast: boolean): Piece<T> => {
    const body = (exact ? parseExact(text) : JSON.parse(text)) as Partial<Piece<T>>;
    metadata ??= body.metadata;
    if (isLast && !metadata) throw new SyntaxError();
    return { items: body.items ?? [], bytes: text.length, metadata: isLast ? metadata : undefined };
  };
  try {
    for await (const chunk of response) if (splitter.add(chunk)) yield parse(splitter.takeItems(), false);
    yield parse(splitter.takeRest(), true);
  } catch (error) {
    // The parser's message would quote an object.
    if (error instanceof SyntaxError) throw brokenList('is not a list in JSON');
    throw CONNECTION_ERRORS.has((error as NodeJS.ErrnoException).code) ? brokenList('broke off') : error;
  }
}

export const BROKEN_LIST = 'BrokenList';

function brokenList(how: string): KubeError {
  return new KubeError(`the API server's answer ${how}`, 0, { reason: BROKEN_LIST });
}

/** Cuts a list's text between two items, and makes each part a list of its own. A short list is not looked into. */
class Splitter {
  private chunks: Buffer[] = [];
  private bytes = 0;
  /** How many of the chunks have been scanned. The next three fields are the state at their end. */
  private scanned = 0;
  private depth = 0;
  private isInString = false;
  private isEscaped = false;
  /** `items` is the only array at the top of a list. */
  private isInItems = false;
  /** The last comma between two items, in the last chunk. */
  private cut = -1;

  /** Whether it is time for `takeItems`. */
  add(chunk: Buffer): boolean {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    if (this.bytes < PIECE_BYTES) return false;
    for (const unscanned of this.chunks.slice(this.scanned)) this.scan(unscanned);
    this.scanned = this.chunks.length;
    return this.cut >= 0;
  }

  takeItems(): string {
    const last = this.chunks.pop() as Buffer;
    const text = Buffer.concat([...this.chunks, last.subarray(0, this.cut), Buffer.from(']}')]).toString();
    this.chunks = [START, last.subarray(this.cut + 1)];
    this.scanned = this.chunks.length;
    this.bytes = last.length - this.cut;
    return text;
  }

  takeRest(): string {
    return Buffer.concat(this.chunks.splice(0)).toString();
  }

  private scan(chunk: Buffer): void {
    let { depth, isInString, isInItems } = this;
    let at = this.isEscaped ? 1 : 0;
    this.cut = -1;
    for (; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === QUOTE) isInString = !isInString;
      else if (byte === BACKSLASH) at++;
      else if (isInString) continue;
      else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (++depth === 2) isInItems = byte === OPEN_BRACKET;
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
      else if (byte === COMMA && depth === 2 && isInItems) this.cut = at;
    }
    Object.assign(this, { depth, isInString, isInItems, isEscaped: at > chunk.length });
  }
}
