import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { objectName } from '../../../crd/objects.ts';
import type { KubeObject } from '../../../crd/types.ts';
import { stringifyExact } from '../../../util/exact-json.ts';
import type { Batches, Definitions, Origin } from '../types.ts';
import { DEFINITIONS_KEY, FORMAT_VERSION, makePart, type Part, type Seal } from './part.ts';

/** A Secret holds 1 MiB. */
const PART_BYTES = 900 * 1024;
/** Higher levels gain a tenth in size for twice the time. */
const GZIP_LEVEL = 3;
/** Each buffer of zlib's output costs a turn of the event loop. */
const ZLIB_BUFFER_BYTES = 256 * 1024;

export interface Segment {
  origin: Origin;
  name: string;
  /** In the first segment only. */
  definitions?: Definitions;
  objects: Batches;
  /** Asked once the objects have ended. */
  gap?: () => string | undefined;
}

export interface Written extends Seal {
  bytes: number;
}

/** Hands the parts to `put` in order. Reading, compressing and storing overlap, with a page or two in memory. */
export async function writeSegment(
  { origin, name, definitions, objects, gap }: Segment,
  put: (part: Part, index: number) => Promise<void>,
): Promise<Written> {
  const written: Written = { objects: 0, bytes: 0 };
  let index = 0;

  async function* text(): AsyncGenerator<string> {
    if (definitions) yield `${DEFINITIONS_KEY}\t\t${stringifyExact(definitions)}\n`;
    for await (const batch of objects) {
      written.objects += batch.length;
      if (batch.length > 0) yield batch.map(lineOf).join('');
    }
  }
  const emit = (chunk: Buffer, seal?: Seal): Promise<void> => {
    written.bytes += chunk.length;
    return put(makePart({ version: FORMAT_VERSION, ...origin, segment: name, index, seal }, chunk), index++);
  };
  async function cut(compressed: AsyncIterable<Buffer>): Promise<void> {
    let rest = Buffer.alloc(0);
    for await (const buffer of compressed) {
      rest = Buffer.concat([rest, buffer]);
      for (; rest.length > PART_BYTES; rest = rest.subarray(PART_BYTES))
        await emit(rest.subarray(0, PART_BYTES));
    }
    written.gap = gap?.();
    await emit(rest, { objects: written.objects, gap: written.gap });
  }

  const gzip = createGzip({ level: GZIP_LEVEL, chunkSize: ZLIB_BUFFER_BYTES });
  let cutting: Promise<void> | undefined;
  try {
    // Were the loop to destroy the stream when `put` fails, an AbortError would take the place of that failure.
    const compressed = gzip.iterator({ destroyOnReturn: false });
    await pipeline(Readable.from(text(), { highWaterMark: 1 }), gzip, () => (cutting = cut(compressed)));
  } finally {
    // A pipeline fails without waiting for its last stage, whose part must not land after the caller's cleanup.
    await cutting?.catch(() => {});
  }
  return written;
}

function lineOf(object: KubeObject): string {
  return `${objectName(object)}\t${object.metadata.resourceVersion ?? ''}\t${stringifyExact(object)}\n`;
}

export interface Line {
  key: string;
  resourceVersion: bigint;
  json: string;
}

/** The whole lines in a segment's chunks, which may stop short of its end. */
export async function* readSegment(chunks: AsyncIterable<Buffer>): AsyncGenerator<Line> {
  const gunzip = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize: ZLIB_BUFFER_BYTES });
  // A failure reaches the loop below, through the stream that it destroys.
  pipeline(Readable.from(chunks, { highWaterMark: 1 }), gunzip).catch(() => {});
  let rest = '';
  for await (const text of gunzip.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      const [key = '', resourceVersion = '', json = ''] = line.split('\t');
      yield { key, resourceVersion: /^\d+$/.test(resourceVersion) ? BigInt(resourceVersion) : 0n, json };
    }
  }
}
