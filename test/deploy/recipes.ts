import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../harness/index.ts';

/** The code blocks between a heading of docs/recipes.md and the next, so that tests run what readers copy. */
export function recipesUnder(heading: string): string[] {
  const sections = readFileSync(join(PROJECT_ROOT, 'docs', 'recipes.md'), 'utf8').split(/^##+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  if (!section) throw new Error(`docs/recipes.md has no heading "${heading}"`);
  return [...section.matchAll(/^```\w+\n(.*?)^```$/gms)].map((match) => match[1]!);
}
