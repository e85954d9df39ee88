import { MAX_JSON_DEPTH } from '../crd/shape.ts';
import { parseExact } from '../util/exact-json.ts';

/**
 * The value of a text that is one JSON object. kubectl, too, tries JSON before YAML: a YAML parser refuses some
 * JSON, cannot follow it as deep as the API server does, and is several times slower.
 */
export function parseJsonObject(text: string, source: string): object | undefined {
  if (!text.trimStart().startsWith('{')) return undefined;
  let value: object;
  try {
    value = parseExact(text) as object;
  } catch {
    return undefined;
  }
  for (let level = [value], depth = 1; level.length > 0; depth++) {
    if (depth > MAX_JSON_DEPTH)
      throw new Error(`${source}: its nesting exceeds the limit of ${MAX_JSON_DEPTH} levels`);
    level = level.flatMap((parent) => Object.values(parent).filter(isContainer));
  }
  return value;
}

function isContainer(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
