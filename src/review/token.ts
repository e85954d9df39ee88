import { createHash } from 'node:crypto';
import type { Crd } from '../crd/types.ts';
import type { Finding } from '../rules/types.ts';

export const ALLOW_ANNOTATION = 'crd-guard.dev/allow';

/** A token holds for the half hour it was made in and the next one. */
const PERIOD_MS = 30 * 60_000;

/**
 * The tokens that allow exactly these findings on this state of the CRD, the newest first. The change raises
 * the generation, which spends them. They hold no secret: whoever may change a CRD may also annotate it, and
 * so every replica and the CLI arrive at the same ones.
 */
export function tokensFor({ metadata }: Crd, findings: Finding[], now: number): [string, string] {
  const lines = findings.map(
    ({ rule, version, path, summary }) => `${rule.id}\0${version}\0${path}\0${summary}`,
  );
  const hash = createHash('sha256').update(`${metadata.name}\0${metadata.uid}\0${metadata.generation}\n`);
  hash.update(lines.sort().join('\n'));
  const period = Math.floor(now / PERIOD_MS);
  const tokenIn = (at: number): string => hash.copy().update(`\n${at}`).digest('hex').slice(0, 12);
  return [tokenIn(period), tokenIn(period - 1)];
}

/** The annotation may hold several tokens, separated by commas. */
export function presentedTokens(...crds: (Crd | undefined)[]): string[] {
  return crds.flatMap((crd) => String(crd?.metadata.annotations?.[ALLOW_ANNOTATION] ?? '').split(/[\s,]+/));
}
