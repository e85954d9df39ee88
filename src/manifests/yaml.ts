import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
  floatCoreTag,
  loadAll,
  mergeTag,
  NOT_RESOLVED,
  type Schema,
  YAMLException,
} from 'js-yaml';

/** A CRD is at most 3 MiB, and the largest published bundles of them are about 30 MiB. */
export const MAX_FILE_BYTES = 128 * 2 ** 20;
const MAX_DEPTH = 1000;
/** How much a document may grow by its aliases. A CRD of 3 MiB has fewer values than this. */
const MAX_ALIASED_VALUES = 2_000_000;

/** Go reads `0755`, `0o755`, `0xFF`, `0b11` and `1_000` as integers, and `1:30` as a string. */
const goInteger = defineScalarTag('tag:yaml.org,2002:int', {
  implicit: true,
  implicitFirstChars: Array.from('+-0123456789'),
  resolve(source) {
    const [, sign, digits] =
      /^([+-]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|\d+)$/i.exec(source.replaceAll('_', '')) ?? [];
    if (!digits) return NOT_RESOLVED;
    return Number(digits.replace(/^0([0-7]+)$/, '0o$1')) * (sign === '-' ? -1 : 1);
  },
  identify: Number.isInteger,
});

/** As kubectl reads YAML: `yes` and `off` are booleans, dates and `=` are strings, and `<<` merges. */
export const KUBECTL_YAML: Schema = CORE_SCHEMA.withTags(boolYaml11Tag, goInteger, floatCoreTag, mergeTag);

/** The text of a file, by its byte-order mark or else as UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, 'utf-8');
}

/** Every document of a YAML or JSON text. Errors name the source and the line. */
export function parseDocuments(text: string, source: string, schema: Schema): unknown[] {
  try {
    // `json` lets the last of two equal keys win, as it does for kubectl and Helm.
    const documents = loadAll(text, {
      schema,
      maxDepth: MAX_DEPTH,
      json: schema === KUBECTL_YAML,
      maxTotalMergeKeys: MAX_ALIASED_VALUES,
    });
    if (/[\s[,]&\S/.test(text) || text.startsWith('&')) assertModestExpansion(documents, text.length);
    return documents;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = error.mark ? `:${error.mark.line + 1}` : '';
    throw new Error(`${source}${line}: not valid YAML or JSON: ${error.reason}`);
  }
}

/** Aliases share their target, so parsing is cheap, but walking a nest of them takes exponential time. */
function assertModestExpansion(documents: unknown[], textLength: number): void {
  const sizes = new Map<object, number>();
  const sizeOf = (value: unknown): number => {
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
