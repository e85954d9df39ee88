const STEP = /\.[\w-]+|\.\*|\[\*\]|\['(?:[^'\\]|\\.)*'\]/gsy;

/** Longer paths are kept as their longest ancestor that fits, which an exception can still name. */
export const MAX_PATH = 400;

/** A formatted path's ancestors and itself, from the top down: `.spec`, `.spec.list`, `.spec.list[*]`. */
export function lineage(path: string | undefined = ''): string[] {
  // The slice goes past the limit, so a step that it cuts short is too long to be kept.
  const ends = [...path.slice(0, MAX_PATH + 1).matchAll(STEP)].map((step) => step.index + step[0].length);
  return ends.filter((end) => end <= MAX_PATH).map((end) => path.slice(0, end));
}
