import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { loadAll, type LoadOptions, type Schema, YAMLException } from 'js-yaml';
import { type Listener, mergeAsGo, onMapping } from './pairs.ts';
import { KUBECTL_YAML } from './scalars.ts';

/** A CRD is at most 3 MiB, and the largest published bundles of them are about 30 MiB. */
export const MAX_FILE_BYTES = 128 * 2 ** 20;
/** Real CRDs nest less than 100 deep. The parser recurses, and its stack ends not far beyond this. */
const MAX_DEPTH = 1500;
/** How much a document may grow by its aliases. A CRD of 3 MiB has fewer values than this. */
const MAX_ALIASED_VALUES = 2_000_000;
/** A long string counts as many values, since each of its aliases may be written out. */
const CHARACTERS_PER_VALUE = 16;

/** The text of a file, by its byte-order mark or else as UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, 'utf-8');
}

/** Every document of a YAML or JSON text. Errors name the source and the line. */
export function parseDocuments(text: string, source: string, schema: Schema, listener?: Listener): unknown[] {
  const mayMerge = schema === KUBECTL_YAML && /<<[ \t]*:/.test(text);
  try {
    // `json` lets the last of two equal keys win, as it does for kubectl and Helm.
    const options = {
      schema,
      json: schema === KUBECTL_YAML,
      listener: listener ?? (mayMerge ? onMapping(mergeAsGo) : undefined),
      maxDepth: MAX_DEPTH,
      maxTotalMergeKeys: MAX_ALIASED_VALUES,
    };
    const documents = loadAll(asOneStream(text), null, options as LoadOptions);
    if (/[\s[,]&\S/.test(text) || text.startsWith('&')) assertModestExpansion(documents, text.length);
    return documents;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = error.mark ? `:${error.mark.line + 1}` : '';
    throw new Error(`${source}${line}: not valid YAML or JSON: ${error.reason}`);
  }
}

/** Files that were joined keep their byte-order marks, and `jq` prints JSON values one after another. */
function asOneStream(text: string): string {
  const unmarked = text.includes('\ufeff') ? text.replace(/^\ufeff/gm, '') : text;
  return /^\s*\{/.test(unmarked) ? unmarked.replace(/(\}[\r\n]+)(?=\{)/g, '$1--- ') : unmarked;
}

/** Aliases share their target, so parsing is cheap, but walking a nest of them takes exponential time. */
function assertModestExpansion(documents: unknown[], textLength: number): void {
  const sizes = new Map<object, number>();
  const sizeOf = (value: unknown): number => {
    if (typeof value === 'string') return 1 + Math.floor(value.length / CHARACTERS_PER_VALUE);
    if (typeof value !== 'object' || value === null) return 1;
    let size = sizes.get(value);
    if (size === undefined) {
      // An alias inside its own anchor finds this.
      sizes.set(value, Infinity);
      size = Object.values(value).reduce((sum: number, child) => sum + sizeOf(child), 1);
      sizes.set(value, size);
    }
    return size;
  };
  if (sizeOf(documents) > textLength + MAX_ALIASED_VALUES) {
    throw new YAMLException(`its aliases expand to more than ${MAX_ALIASED_VALUES} values`);
  }
}
