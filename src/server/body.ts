import { MalformedReview } from '../admission/admission-review.ts';

/** A review holds two CRDs of up to 3 MiB each, which grow when Go escapes `<`, `>` and `&` as six characters. */
export const MAX_BODY_BYTES = 16 * 2 ** 20;

/**
 * Parsed, an empty object takes twenty times its text, so size alone does not bound memory. Each takes two bytes
 * or more, and a review holds a request of up to 3 MiB and a stored CRD of up to 1.5.
 */
const MAX_CONTAINERS = 2_400_000;

const [QUOTE, BACKSLASH, BRACE, BRACKET] = Buffer.from('"\\{[');

export function parseBody(body: Buffer): unknown {
  if (body.length > 2 * MAX_CONTAINERS && countContainers(body) > MAX_CONTAINERS) {
    throw new MalformedReview(`the body has more than ${MAX_CONTAINERS} objects and lists`);
  }
  try {
    return JSON.parse(body.toString());
  } catch {
    // The parser's message would quote the body.
    throw new MalformedReview('the body is not valid JSON');
  }
}

function countContainers(json: Buffer): number {
  let found = 0;
  let isInString = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) isInString = !isInString;
    else if (!isInString && (byte === BRACE || byte === BRACKET)) found++;
  }
  return found;
}
