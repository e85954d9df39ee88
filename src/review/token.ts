import { createHash } from 'node:crypto';
import { entriesOwning } from '../crd/managed-fields.ts';
import type { Crd } from '../crd/types.ts';
import { storedVersionUnmigrated } from '../rules/stored-version-unmigrated.ts';
import type { Finding } from '../rules/types.ts';
import { canonicalJson } from '../util/json.ts';

export const ALLOW_ANNOTATION = 'crd-guard.dev/allow';

/** A token holds for the half hour it was made in and the next one. */
const PERIOD_MS = 30 * 60_000;

/**
 * The tokens that allow exactly these findings on this state of the CRD, the newest first. The change raises
 * the generation, which spends them. They hold no secret: whoever may change a CRD may also annotate it, and
 * so every replica and the CLI arrive at the same ones.
 */
export function tokensFor(crd: Crd, findings: Finding[], now: number): [string, string] {
  const { metadata } = crd;
  const lines = findings.map(
    ({ rule, version, path, message }) => `${rule.id}\0${version}\0${path}\0${canonicalJson(message)}`,
  );
  const hash = createHash('sha256').update(`${metadata.name}\0${metadata.uid}\0${metadata.generation}\n`);
  for (const line of lines.sort()) hash.update(`${line}\n`);
  if (findings.some(({ rule }) => rule.id === storedVersionUnmigrated.id)) hash.update(lastTrimOf(crd));
  const period = Math.floor(now / PERIOD_MS);
  const tokenIn = (at: number): string => hash.copy().update(`\n${at}`).digest('hex').slice(0, 12);
  return [tokenIn(period), tokenIn(period - 1)];
}

/**
 * A trim leaves the generation as it is. It changes the list, and who wrote that last and when, so its token
 * stays spent even after the version is put back.
 */
function lastTrimOf({ metadata, status }: Crd): string {
  const writes = entriesOwning(metadata, 'status', 'storedVersions').map(({ manager, time }) => [
    manager,
    time,
  ]);
  return JSON.stringify([status?.storedVersions, writes]);
}

/** The annotation may hold several tokens, separated by commas. */
export function presentedTokens(...crds: (Crd | undefined)[]): string[] {
  return crds.flatMap((crd) => String(crd?.metadata.annotations?.[ALLOW_ANNOTATION] ?? '').split(/[\s,]+/));
}
