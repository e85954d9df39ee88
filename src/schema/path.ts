/** Every item of a list. */
export const ITEMS = Symbol('items');

/** Every value of a map, but for the keys that have a path of their own. */
export interface OtherValues {
  except: readonly string[];
}

export type Step = string | typeof ITEMS | OtherValues;

/** A place in an object. Paths link to their parent, so that a walk makes each in constant time. */
export interface Path {
  /** Undefined at the root, whose step is unused. */
  readonly parent: Path | undefined;
  readonly step: Step;
}

export const ROOT: Path = { parent: undefined, step: '' };

export function formatPath(path: Path): string {
  // Joined once: adding step by step would keep a string for every prefix of a deep path.
  const steps: string[] = [];
  for (let at = path; at.parent; at = at.parent) steps.push(formatStep(at.step));
  return steps.reverse().join('') || '.';
}

function formatStep(step: Step): string {
  if (step === ITEMS) return '[*]';
  if (typeof step !== 'string') return '.*';
  return /^[\w-]+$/.test(step) ? `.${step}` : `['${step.replace(/['\\]/g, '\\$&')}']`;
}

/** Whether the formatted `path` is `ancestor` or lies under it. */
export function isWithin(path: string, ancestor: string): boolean {
  if (ancestor === '.' || path === ancestor) return true;
  return path.startsWith(ancestor) && '.['.includes(path.charAt(ancestor.length));
}
