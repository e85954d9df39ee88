import type { Crd, CrdVersion } from '../crd/types.ts';
import { versionSlot } from '../crd/update.ts';
import { compareSchemas } from '../schema/compare.ts';
import { rootSlot } from '../schema/slot.ts';
import type { LossMessage, RejectionMessage } from './messages/schema.ts';
import type { Finding, Rule } from './types.ts';

export const objectsInvalid: Rule = {
  id: 'objects-invalid',
  kind: 'notice',
  action: 'warn',
};

/** An object is invalid where the rules would have it harmed by a change from no schema to its version's. */
export function findInvalid(crd: Crd, version: CrdVersion, rules: readonly Rule[]): Finding[] {
  const diff = compareSchemas(rootSlot(undefined, true), versionSlot(crd, version));
  const versions = [{ name: version.name, before: version, after: version, ...diff }];
  return rules
    .flatMap((rule) => [...(rule.onUpdate?.({ before: crd, after: crd, versions }, {}) ?? [])])
    .filter(({ probe }) => probe)
    .map(({ path, message, probe }) => ({
      rule: objectsInvalid,
      version: version.name,
      path,
      message: { key: 'already-invalid', constraint: message as LossMessage | RejectionMessage },
      probe: probe && { ...probe, harm: 'violated' },
      silent: 'unless-used',
    }));
}
