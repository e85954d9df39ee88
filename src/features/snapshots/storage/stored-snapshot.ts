import type { KubeObject } from '../../../crd/types.ts';
import { parseExact } from '../../../util/exact-json.ts';
import { plain } from '../../../util/text.ts';
import { type Definitions, type Origin, type Snapshot, SnapshotError, type SnapshotInfo } from '../types.ts';
import {
  DEFINITIONS_KEY,
  FIRST_SEGMENT,
  FORMAT_VERSION,
  headerOf,
  isIntact,
  type Part,
  type Seal,
} from './part.ts';
import { type Line, readSegment } from './segment.ts';

interface Entry {
  seal: Seal | undefined;
  sha256: string;
  load: () => Promise<Part | undefined>;
}

/** Puts one snapshot together from the parts that a store finds. It keeps where they are, not what they hold. */
export class StoredSnapshot {
  private readonly segments = new Map<string, Map<number, Entry>>([[FIRST_SEGMENT, new Map()]]);
  private origin: Origin;
  private bytes = 0;
  private fault: string | undefined;

  constructor(id: string) {
    this.origin = { id, crd: '', time: '', user: '', cause: 'manual' };
  }

  /** `load` reads the part again when its content is needed. */
  add(part: Part, load: Entry['load']): void {
    this.bytes += part.chunk.length;
    const header = headerOf(part);
    const isSound = header?.id === this.origin.id && isIntact(part);
    if (header && (isSound || !this.origin.crd)) {
      const { crd, time, user, cause } = header;
      this.origin = { id: this.origin.id, crd, time, user, cause };
    }
    if (header && header.version > FORMAT_VERSION) {
      this.fault = `it has format version ${Number(header.version)}; this release reads ${FORMAT_VERSION}`;
    } else if (isSound) {
      this.expect(header.segment).set(header.index, { seal: header.seal, sha256: part.sha256, load });
    } else {
      this.fault ??= 'it is damaged: a part does not match its checksum';
    }
  }

  /** Notes that a segment was written, so that it is missed if none of its parts is found. */
  expect(segment: string): Map<number, Entry> {
    const entries = this.segments.get(segment) ?? new Map<number, Entry>();
    this.segments.set(segment, entries);
    return entries;
  }

  async info(): Promise<SnapshotInfo> {
    const seals = [...this.segments.keys()].map((segment) => this.run(segment).at(-1)?.seal);
    const problem =
      this.fault ??
      (seals.includes(undefined) ? 'it is half-written, or a part of it was removed' : undefined) ??
      seals.find((seal) => seal?.gap)?.gap;
    let objects = seals.length === 1 ? seals[0]?.objects : undefined;
    if (objects === undefined) {
      objects = 0;
      for await (const _line of this.newestLines()) objects++;
    }
    return { ...this.origin, objects, complete: !problem, bytes: this.bytes, ...(problem && { problem }) };
  }

  async open(): Promise<Snapshot> {
    const info = await this.info();
    const lines = (): AsyncGenerator<Line> => this.newestLines();
    async function* objects(): AsyncGenerator<KubeObject> {
      for await (const { json } of lines()) yield parseExact(json) as KubeObject;
    }
    for await (const { key, json } of this.lines(FIRST_SEGMENT)) {
      if (key === DEFINITIONS_KEY) return { ...(parseExact(json) as Definitions), info, objects };
    }
    throw new SnapshotError(`snapshot ${plain(info.id)} cannot be read: ${info.problem ?? 'it has no CRD'}`);
  }

  /** A segment's intact parts from its start. What follows a missing one cannot be decompressed. */
  private run(segment: string): Entry[] {
    const entries = this.expect(segment);
    const run: Entry[] = [];
    for (let entry; (entry = entries.get(run.length));) run.push(entry);
    return run;
  }

  private lines(segment: string): AsyncGenerator<Line> {
    const { id } = this.origin;
    async function* chunks(entries: Entry[]): AsyncGenerator<Buffer> {
      for (const { load, sha256 } of entries) {
        const part = await load();
        if (part?.sha256 !== sha256 || !isIntact(part)) {
          throw new SnapshotError(`snapshot ${plain(id)} was changed or removed while it was being read`);
        }
        yield part.chunk;
      }
    }
    return readSegment(chunks(this.run(segment)));
  }

  /** Of an object's states, the one with the highest resourceVersion. Only later segments' names are held. */
  private async *newestLines(): AsyncGenerator<Line> {
    const later = [...this.segments.keys()].filter((segment) => segment !== FIRST_SEGMENT);
    const newest = new Map<string, bigint>();
    for (const segment of later) {
      for await (const { key, resourceVersion } of this.lines(segment)) {
        // A slice of a line would keep the whole buffer alive.
        if (resourceVersion > (newest.get(key) ?? -1n))
          newest.set(Buffer.from(key).toString(), resourceVersion);
      }
    }
    for await (const line of this.lines(FIRST_SEGMENT)) {
      if (line.key === DEFINITIONS_KEY || line.resourceVersion < (newest.get(line.key) ?? -1n)) continue;
      newest.delete(line.key);
      yield line;
    }
    for (const segment of later) {
      for await (const line of this.lines(segment)) {
        if (line.resourceVersion === newest.get(line.key) && newest.delete(line.key)) yield line;
      }
    }
  }
}
