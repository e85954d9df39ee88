import { isObject } from './json.ts';
import { ITEMS, type Path, type Step } from './path.ts';

type Visitor = (value: unknown) => void;

interface Branch {
  visitors: Visitor[];
  children: { step: Step; branch: Branch }[];
}

/** Visits many paths in one descent of an object, so the cost follows the object's size, not their number. */
export class PathIndex {
  private readonly root: Branch = { visitors: [], children: [] };
  private readonly branches = new Map<Path, Branch>();

  add(path: Path, visitor: Visitor): void {
    this.branchAt(path).visitors.push(visitor);
  }

  visit(object: unknown): void {
    descend(this.root, object);
  }

  private branchAt(path: Path): Branch {
    if (!path.parent) return this.root;
    let branch = this.branches.get(path);
    if (!branch) {
      branch = { visitors: [], children: [] };
      this.branches.set(path, branch);
      this.branchAt(path.parent).children.push({ step: path.step, branch });
    }
    return branch;
  }
}

function descend({ visitors, children }: Branch, value: unknown): void {
  for (const visitor of visitors) visitor(value);
  for (const { step, branch } of children) {
    if (step === ITEMS) {
      if (Array.isArray(value)) for (const item of value) descend(branch, item);
    } else if (!isObject(value)) {
      continue;
    } else if (typeof step === 'string') {
      if (Object.hasOwn(value, step)) descend(branch, value[step]);
    } else {
      for (const key of Object.keys(value)) if (!step.except.includes(key)) descend(branch, value[key]);
    }
  }
}
