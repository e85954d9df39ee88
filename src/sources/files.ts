import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { getSystemErrorMap } from 'node:util';
import { decodeText, MAX_FILE_BYTES } from './yaml.ts';

export interface Source {
  /** How errors refer to it. */
  name: string;
  text: string;
  /** The file that findings point to and its text, where those are not `name` and `text`: a chart's template, say. */
  original?: () => { file: string; text: string };
}

export const STANDARD_INPUT = 'standard input';

/** A file, the manifests in a folder and its subfolders, or standard input for `-`. */
export async function* readSources(location: string): AsyncGenerator<Source> {
  if (location === '-') yield await readSource(STANDARD_INPUT, process.stdin);
  else for (const file of manifestFiles(location)) yield await readFile(file);
}

export function readFile(file: string): Promise<Source> {
  return readSource(file, createReadStream(file, { highWaterMark: 2 ** 20 }));
}

/** Which entries of a folder are read. */
export function mayHoldManifests(name: string, isFolder: boolean): boolean {
  return !name.startsWith('.') && (isFolder || /\.(ya?ml|json)$/i.test(name));
}

function manifestFiles(location: string): string[] {
  try {
    if (!statSync(location).isDirectory()) return [location];
    return readdirSync(location, { withFileTypes: true })
      .filter((entry) => mayHoldManifests(entry.name, entry.isDirectory()))
      .map((entry) => join(location, entry.name))
      .sort()
      .flatMap(manifestFiles);
  } catch (error) {
    throw unreadable(location, error);
  }
}

/** Reads a stream, since a pipe tells its size only by ending. */
async function readSource(name: string, stream: Readable): Promise<Source> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_FILE_BYTES)
        throw new Error(`${name}: larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw unreadable(name, error);
  }
  return { name, text: decodeText(Buffer.concat(chunks)) };
}

function unreadable(name: string, error: unknown): unknown {
  const [, cause] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return cause ? new Error(`${name}: cannot be read: ${cause}`) : error;
}
