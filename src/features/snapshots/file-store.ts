// A snapshot file is lines of JSON: one that names the format, one for each part, and one that counts the parts.
import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rename, rm, stat } from 'node:fs/promises';
import { isObject, type JsonObject } from '../../util/json.ts';
import { plain } from '../../util/text.ts';
import { FIRST_SEGMENT, FORMAT_VERSION, headerOf, type Part } from './storage/part.ts';
import { writeSegment } from './storage/segment.ts';
import { StoredSnapshot } from './storage/stored-snapshot.ts';
import { type Snapshot, SnapshotError, type SnapshotTarget } from './types.ts';

const OPENING = '{"format":"crd-guard-snapshots","version":';

/** Lets `fill` write snapshots, one after another. The file appears only once all of them are on the disk. */
export async function writeSnapshotFile<T>(
  path: string,
  fill: (target: SnapshotTarget) => Promise<T>,
): Promise<T> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw new SnapshotError(`${plain(path)} is not a regular file`);
  if (existing && (await holdsSnapshots(path))) {
    throw new SnapshotError(
      `${plain(path)} already holds snapshots. Choose another name, or remove it first.`,
    );
  }
  const draft = `${path}.${randomBytes(4).toString('hex')}.partial`;
  const file = await open(draft, 'wx', 0o600).catch(failure('write', path));
  try {
    let parts = 0;
    const put = async ({ header, chunk, sha256 }: Part): Promise<void> => {
      await file.appendFile(`${JSON.stringify({ header, sha256, chunk: chunk.toString('base64') })}\n`);
      parts++;
    };
    await file.appendFile(`${OPENING}${FORMAT_VERSION}}\n`);
    const result = await fill({
      async write(origin, definitions, objects) {
        const written = await writeSegment({ origin, name: FIRST_SEGMENT, definitions, objects }, put);
        return { ...origin, objects: written.objects, complete: true, bytes: written.bytes };
      },
    });
    await file.appendFile(`${JSON.stringify({ parts })}\n`);
    await file.sync();
    await rename(draft, path);
    return result;
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}

/** In the order of the file. Every checksum is verified. If the file is cut short, none of them is complete. */
export async function openSnapshotFile(path: string): Promise<Snapshot[]> {
  if (!(await holdsSnapshots(path))) throw new SnapshotError(`${plain(path)} is not a snapshot file`);
  const found = new Map<string, StoredSnapshot>();
  let parts = 0;
  let last: JsonObject = {};
  for await (const { line, offset } of linesOf(path)) {
    last = parseLine(Buffer.from(line, 'latin1'));
    if (offset === 0 && last['version'] !== FORMAT_VERSION) {
      const version = Number(last['version']);
      throw new SnapshotError(
        `${plain(path)} has format version ${version}; this release reads ${FORMAT_VERSION}`,
      );
    }
    const part = toPart(last);
    const id = headerOf(part)?.id;
    if (id !== undefined) {
      const snapshot = found.get(id) ?? new StoredSnapshot(id);
      found.set(id, snapshot);
      snapshot.add(part, loader(path, offset, line.length));
      parts++;
    }
  }

  const problem = last['parts'] === parts ? undefined : 'the file is damaged or cut short';
  if (problem && found.size === 0) throw new SnapshotError(`${plain(path)} cannot be read: ${problem}`);
  const snapshots: Snapshot[] = [];
  for (const stored of found.values()) {
    const snapshot = await stored.open();
    if (problem) Object.assign(snapshot.info, { complete: false, problem });
    snapshots.push(snapshot);
  }
  return snapshots;
}

/** The lines that are not blank, in Latin-1, where a character is a byte. A carriage return stays in its line. */
async function* linesOf(path: string): AsyncGenerator<{ line: string; offset: number }> {
  let line = '';
  let offset = 0;
  for await (const text of createReadStream(path, 'latin1') as AsyncIterable<string>) {
    const [first, ...others] = text.split('\n');
    line += first;
    for (const next of others) {
      if (line.trim()) yield { line, offset };
      offset += line.length + 1;
      line = next;
    }
  }
  if (line.trim()) yield { line, offset };
}

async function holdsSnapshots(path: string): Promise<boolean> {
  return (await readAt(path, 0, OPENING.length)).toString() === OPENING;
}

function loader(path: string, offset: number, length: number): () => Promise<Part> {
  return async () => toPart(parseLine(await readAt(path, offset, length)));
}

async function readAt(path: string, start: number, length: number): Promise<Buffer> {
  const stream = createReadStream(path, { start, end: start + length - 1, highWaterMark: length });
  return Buffer.concat((await stream.toArray().catch(failure('read', path))) as Buffer[]);
}

/** The parser's own error would quote the line. */
function parseLine(line: Buffer): JsonObject {
  try {
    const value: unknown = JSON.parse(line.toString());
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

function toPart(line: JsonObject): Part {
  const text = (key: string): string => (typeof line[key] === 'string' ? line[key] : '');
  return { header: text('header'), sha256: text('sha256'), chunk: Buffer.from(text('chunk'), 'base64') };
}

function failure(verb: string, path: string): (error: Error) => never {
  return ({ message }) => {
    throw new SnapshotError(`cannot ${verb} ${plain(path)}: ${plain(message.replace(/, \w+ '.*$/s, ''))}`);
  };
}
