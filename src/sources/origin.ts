// What is known of a manifest beside its value: the text that it was read from, and its exact integers.
import type { Crd } from '../crd/types.ts';
import { stringifyExact } from '../util/exact-json.ts';
import type { Source } from './files.ts';

const sources = new WeakMap<object, Source | undefined>();
const exactForms = new WeakMap<Crd, Crd>();

export function noteSource(manifest: object, source: Source | undefined): void {
  sources.set(manifest, source);
}

export function sourceOf(manifest: object): Source | undefined {
  return sources.get(manifest);
}

/** Rules judge a CRD as the webhook reads it, with integers past 2^53 rounded. This returns that form. */
export function rounded<T extends object>(exact: T): T {
  if (!holdsBigint(exact)) return exact;
  const copy = JSON.parse(stringifyExact(exact)) as T;
  exactForms.set(copy as Crd, exact as Crd);
  return copy;
}

function holdsBigint(root: unknown): boolean {
  const pending = [root];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === 'bigint') return true;
    if (typeof value === 'object' && value) for (const child of Object.values(value)) pending.push(child);
  }
  return false;
}

/** The form to compare and to write: with bigints, if it was read with any. */
export function exactForm(crd: Crd): Crd {
  return exactForms.get(crd) ?? crd;
}
