import type { Crd } from '../../crd/types.ts';

/** Quotes text so that a POSIX shell passes it on as one argument. */
export function shellWord(text: string): string {
  return /^[\w.,:=@/+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

export function migrateCommand(crd: Crd): string {
  return `crd-guard migrate ${shellWord(crd.metadata.name)}`;
}
