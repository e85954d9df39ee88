import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Gives a new path in a private folder each time. Nothing is there yet. */
export type Scratch = () => string;

/** The folder is made on first use, and removed when the work ends: it may hold a chart's secret values. */
export async function withScratch<T>(work: (scratch: Scratch) => Promise<T>): Promise<T> {
  let folder: string | undefined;
  let paths = 0;
  try {
    return await work(() => join((folder ??= mkdtempSync(join(tmpdir(), 'crd-guard-'))), String(paths++)));
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
