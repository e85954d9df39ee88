// Reads Helm's record of a release. It holds the release's values and Secrets, so no error here may quote it.
import { gunzipSync } from 'node:zlib';
import { isObject, type JsonObject } from '../util/json.ts';

export interface ReleaseName {
  namespace: string;
  name: string;
}

export type Operation = 'install' | 'upgrade' | 'rollback';

export interface ChartName {
  name: string;
  version: string;
}

export interface Release extends ReleaseName {
  revision: number;
  chart: ChartName;
  /** The rendered templates, without hooks. */
  manifest: string;
  /** The rendered hooks. */
  hooks: string[];
  /** The files in the chart's own `crds/`. Helm does not record a subchart's. */
  crdFiles: string[];
  serverSide: boolean;
  /** The revision that a rollback goes back to. */
  rollbackTo?: number;
}

/** A Secret holds 1 MiB, and CRDs compress about twentyfold. */
export const MAX_RELEASE_BYTES = 32 * 2 ** 20;
/** Parsed, each tiny value takes some twenty times its text, so size alone does not bound memory. */
const MAX_RELEASE_VALUES = 1_000_000;

const GZIP_MAGIC = 0x1f;

/** Its message is safe to log. */
export class UnreadableRelease extends Error {}

/** As in `owningRelease`. */
export function releaseId({ namespace, name }: ReleaseName): string {
  return `${namespace}/${name}`;
}

/** `data` is a Secret's `data.release`: base64 of base64 of gzipped JSON. */
export function decodeRelease(data: unknown, storageNamespace: string): Release {
  if (typeof data !== 'string') throw new UnreadableRelease('the Secret has no data.release');
  const bytes = Buffer.from(Buffer.from(data, 'base64').toString('latin1'), 'base64');
  const json = (bytes[0] === GZIP_MAGIC ? decompress(bytes) : bytes).toString();
  if (hasMoreValues(json, MAX_RELEASE_VALUES)) {
    throw new UnreadableRelease(`the release has more than ${MAX_RELEASE_VALUES} values`);
  }
  return parseRelease(json, storageNamespace);
}

function decompress(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_RELEASE_BYTES });
  } catch (error) {
    throw new UnreadableRelease(
      error instanceof RangeError
        ? `the release is larger than ${MAX_RELEASE_BYTES / 2 ** 20} MiB when decompressed`
        : 'the release is not valid gzip',
    );
  }
}

/** Whether JSON or YAML may hold more values than the limit, going by its separators. */
export function hasMoreValues(text: string, limit: number): boolean {
  if (text.length <= limit) return false;
  let found = 0;
  for (const separator of ',[{\n') {
    for (let at = text.indexOf(separator); at >= 0; at = text.indexOf(separator, at + 1)) {
      if (++found > limit) return true;
    }
  }
  return false;
}

/** Reads a release as it is stored, or as `helm upgrade -o json` prints it. */
export function parseRelease(json: string, defaultNamespace: string): Release {
  let record: unknown;
  try {
    record = JSON.parse(json);
  } catch {
    throw new UnreadableRelease('the release is not valid JSON');
  }
  const {
    name,
    namespace,
    version,
    chart,
    manifest = '',
    hooks,
    info,
    apply_method,
  } = isObject(record) ? record : {};
  if (typeof name !== 'string' || typeof manifest !== 'string' || !isObject(chart)) {
    throw new UnreadableRelease('the release lacks a name, a manifest or a chart');
  }
  const metadata = isObject(chart['metadata']) ? chart['metadata'] : {};
  const [, rollbackTo] =
    /^Rollback to (\d{1,9})$/.exec(isObject(info) ? textOf(info['description']) : '') ?? [];
  return {
    name,
    namespace: textOf(namespace) || defaultNamespace,
    revision: Number.isSafeInteger(version) ? (version as number) : 0,
    chart: { name: textOf(metadata['name']), version: textOf(metadata['version']) },
    manifest,
    hooks: objectsIn(hooks).map((hook) => textOf(hook['manifest'])),
    crdFiles: objectsIn(chart['files'])
      .filter((file) => /^crds\/.*\.(ya?ml|json)$/i.test(textOf(file['name'])))
      .map((file) => Buffer.from(textOf(file['data']), 'base64').toString()),
    serverSide: apply_method === 'ssa',
    rollbackTo: rollbackTo === undefined ? undefined : Number(rollbackTo),
  };
}

function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}
