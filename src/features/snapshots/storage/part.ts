// The stored format, the same in Secrets and in files.
//
// A snapshot is one or more segments, each written once: the first has the CRD and the objects, and later ones add
// objects or newer states of them. A segment is one gzip stream of lines, `NAME<tab>RESOURCEVERSION<tab>JSON`, cut
// into parts. Its last part is written last and has the seal, so a segment with no seal is half-written.
import { createHash } from 'node:crypto';
import { isObject } from '../../../util/json.ts';
import type { Origin } from '../types.ts';

/** Raised only with a reader for every earlier version. */
export const FORMAT_VERSION = 1;

export const FIRST_SEGMENT = '0';

/** Stands for the name on the first line, which holds the `Definitions`. No object can be called that. */
export const DEFINITIONS_KEY = '/';

export interface Seal {
  objects: number;
  /** What the writer knew to be missing. */
  gap?: string;
}

export interface Header extends Origin {
  version: number;
  segment: string;
  index: number;
  seal?: Seal;
}

export interface Part {
  /** A `Header` as JSON, kept as text so that the checksum covers the very bytes. */
  header: string;
  chunk: Buffer;
  sha256: string;
}

export function makePart(fields: Header, chunk: Buffer): Part {
  const header = JSON.stringify(fields);
  return { header, chunk, sha256: checksum(header, chunk) };
}

export function isIntact({ header, chunk, sha256 }: Part): boolean {
  return sha256 === checksum(header, chunk);
}

/** What the header says, whether or not the part is intact. */
export function headerOf(part: Part): Header | undefined {
  try {
    const header: unknown = JSON.parse(part.header);
    const texts = ['id', 'crd', 'time', 'user', 'cause', 'segment'];
    const isHeader = isObject(header) && texts.every((key) => typeof header[key] === 'string');
    return isHeader ? (header as unknown as Header) : undefined;
  } catch {
    return undefined;
  }
}

function checksum(header: string, chunk: Buffer): string {
  return createHash('sha256').update(header).update('\n').update(chunk).digest('hex');
}
