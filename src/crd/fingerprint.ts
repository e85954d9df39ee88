import type { Crd } from './types.ts';

/** Descriptions are most of a CRD's bytes, so each counts by its length and by this many of its characters. */
const DESCRIPTION_SAMPLES = 16;

/**
 * Tells a CRD's schemas from the few others that it has had, at a fraction of the cost of serialising them.
 * It is a sum over all values, each mixed with its path, so the order of keys and of versions does not count.
 * Fingerprints are stored: to change how they are made is to forget all earlier ones.
 */
export function schemaFingerprint({ spec }: Crd): string {
  const nodes: object[] = [
    Object.fromEntries(spec.versions.map(({ name, schema }) => [name, schema?.openAPIV3Schema ?? null])),
  ];
  const paths = [0];
  let sum = 0;
  for (let node = nodes.pop(); node; node = nodes.pop()) {
    const parent = paths.pop() ?? 0;
    sum = (sum + parent) | 0;
    for (const key in node) {
      const value = (node as Record<string, unknown>)[key];
      const path = mix(parent, key, 1);
      if (typeof value === 'object' && value !== null) {
        nodes.push(value);
        paths.push(path);
      } else {
        // A long integer is exact in a manifest and rounded in a review.
        const scalar = typeof value === 'bigint' ? Number(value) : value;
        const text = typeof scalar === 'string' ? scalar : `\0${String(scalar)}`;
        const stride = key === 'description' ? Math.ceil(text.length / DESCRIPTION_SAMPLES) : 1;
        sum = (sum + mix(path, text, stride)) | 0;
      }
    }
  }
  return (sum >>> 0).toString(16);
}

/** FNV-1a, then a scramble, without which two edits could cancel out in the sum. */
function mix(seed: number, text: string, stride: number): number {
  let hash = Math.imul(seed ^ text.length, 0x9e3779b1) + 1;
  for (let at = 0; at < text.length; at += stride) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return hash ^ (hash >>> 13);
}
