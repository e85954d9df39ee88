import { isObject } from '../util/json.ts';

/** Every item of a list. */
export const ITEMS = Symbol('items');

/** Every value of a map, but for the keys that have a path of their own. */
export interface OtherValues {
  except: readonly string[];
}

export type PathStep = string | typeof ITEMS | OtherValues;

/** A place in an object. Paths link to their parent, so that a walk makes each in constant time. */
export interface Path {
  /** Undefined at the root, whose step is unused. */
  readonly parent: Path | undefined;
  readonly step: PathStep;
}

export const ROOT: Path = { parent: undefined, step: '' };

/** The places on the way from the root, which is left out, down to this one. */
export function lineage<P extends Path>(path: P): (P | NonNullable<P['parent']>)[] {
  const places: Path[] = [];
  for (let at: Path = path; at.parent; at = at.parent) places.push(at);
  return places.reverse() as P[];
}

/** What one step leads to from a value. */
export function valuesBelow(value: unknown, step: PathStep): unknown[] {
  if (step === ITEMS) return Array.isArray(value) ? value : [];
  if (!isObject(value)) return [];
  if (typeof step === 'string') return Object.hasOwn(value, step) ? [value[step]] : [];
  return Object.keys(value).flatMap((key) => (step.except.includes(key) ? [] : [value[key]]));
}

export function formatPath(path: Path): string {
  // Joined once: adding step by step would keep a string for every prefix of a deep path.
  const steps: string[] = [];
  for (let at = path; at.parent; at = at.parent) steps.push(formatStep(at.step));
  return steps.reverse().join('') || '.';
}

function formatStep(step: PathStep): string {
  if (step === ITEMS) return '[*]';
  if (typeof step !== 'string') return '.*';
  return /^[\w-]+$/.test(step) ? `.${step}` : `['${step.replace(/['\\]/g, '\\$&')}']`;
}

/** Whether the formatted `path` is `ancestor` or lies under it. */
export function isWithin(path: string, ancestor: string): boolean {
  if (ancestor === '.' || path === ancestor) return true;
  return path.startsWith(ancestor) && '.['.includes(path.charAt(ancestor.length));
}
