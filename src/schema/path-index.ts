import { isObject } from '../util/json.ts';
import { ITEMS, type Path, type PathStep } from './path.ts';

interface Branch<T> {
  entries: T[];
  children: { step: PathStep; branch: Branch<T> }[];
}

interface Match<T> {
  entry: T;
  value: unknown;
}

/** Follows many paths in one descent of an object, and leaves a branch as soon as the object lacks it. */
export class PathIndex<T> {
  private readonly root: Branch<T> = { entries: [], children: [] };
  private readonly branches = new Map<Path, Branch<T>>();

  add(path: Path, entry: T): void {
    this.branchAt(path).entries.push(entry);
  }

  /** Each entry, with each value that the object has at its path. */
  matches(object: unknown): Match<T>[] {
    const found: Match<T>[] = [];
    descend(this.root, object, found);
    return found;
  }

  private branchAt(path: Path): Branch<T> {
    if (!path.parent) return this.root;
    let branch = this.branches.get(path);
    if (!branch) {
      branch = { entries: [], children: [] };
      this.branches.set(path, branch);
      this.branchAt(path.parent).children.push({ step: path.step, branch });
    }
    return branch;
  }
}

function descend<T>({ entries, children }: Branch<T>, value: unknown, found: Match<T>[]): void {
  for (const entry of entries) found.push({ entry, value });
  for (const { step, branch } of children) {
    if (step === ITEMS) {
      if (Array.isArray(value)) for (const item of value) descend(branch, item, found);
    } else if (!isObject(value)) {
      continue;
    } else if (typeof step === 'string') {
      if (Object.hasOwn(value, step)) descend(branch, value[step], found);
    } else {
      for (const key of Object.keys(value))
        if (!step.except.includes(key)) descend(branch, value[key], found);
    }
  }
}
