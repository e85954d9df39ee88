import type { Crd, CrdVersion } from '../crd/types.ts';
import { versionSlot } from '../crd/update.ts';
import { compareSchemas } from '../schema/compare.ts';
import { rootSlot } from '../schema/slot.ts';
import type { Finding, Rule } from './types.ts';

export const objectsInvalid: Rule = {
  id: 'objects-invalid',
  kind: 'notice',
  action: 'warn',
  advice: 'Edit those objects to fit the schema. As they are, they cannot be restored from a backup.',
};

/** Turns the words for a change of schema into those for a fault of an object. */
const WORDING: [RegExp, string][] = [
  [/^type goes from \S+ to/, 'must be of type'],
  [/^(\w+) goes from \S+ to/, 'must keep within $1'],
  [/^new rule/, 'must pass the rule'],
  [/^can no longer/, 'cannot'],
  [/^(is |must |items must )?now /, '$1'],
];

/** An object is invalid where the rules would have it harmed by a change from no schema to its version's. */
export function findInvalid(crd: Crd, version: CrdVersion, rules: readonly Rule[]): Finding[] {
  const diff = compareSchemas(rootSlot(undefined, true), versionSlot(crd, version));
  const versions = [{ name: version.name, before: version, after: version, ...diff }];
  return rules
    .flatMap((rule) => [...(rule.onUpdate?.({ before: crd, after: crd, versions }, {}) ?? [])])
    .filter(({ probe }) => probe)
    .map(({ path, summary, probe }) => ({
      rule: objectsInvalid,
      version: version.name,
      path,
      summary,
      probe: probe && { ...probe, verb: 'violated by' },
      silent: 'unless-used',
      afterProbe: () => ({ summary: WORDING.reduce((text, [from, to]) => text.replace(from, to), summary) }),
    }));
}
