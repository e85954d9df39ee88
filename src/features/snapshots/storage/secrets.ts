// A part as a Secret. The chart's admission policy holds the guard to this type, name, label and keys.
import type { Part } from './part.ts';

export const ID_LABEL = 'crd-guard.dev/snapshot';
const TYPE = 'crd-guard.dev/snapshot';

export interface Secret {
  metadata: { name: string; labels?: Record<string, string> };
  type?: string;
  data?: Record<string, string>;
}

export function secretName(id: string, segment: string, index: number): string {
  return `crd-guard-snapshot-${id}.${segment}.${index}`;
}

export function toSecret(id: string, name: string, { header, chunk, sha256 }: Part): Secret {
  const encode = (text: string): string => Buffer.from(text).toString('base64');
  return {
    metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'crd-guard', [ID_LABEL]: id } },
    type: TYPE,
    data: { header: encode(header), chunk: chunk.toString('base64'), sha256: encode(sha256) },
  };
}

export function fromSecret({ data }: Secret): Part {
  const decode = (key: string): Buffer => Buffer.from(data?.[key] ?? '', 'base64');
  return { header: decode('header').toString(), chunk: decode('chunk'), sha256: decode('sha256').toString() };
}
