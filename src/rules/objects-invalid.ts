import { standingCrossings } from '../crd/crossings.ts';
import type { Crd, CrdVersion } from '../crd/types.ts';
import { versionSlot } from '../crd/versions.ts';
import { compareSchemas } from '../schema/compare.ts';
import { rootSlot } from '../schema/slot.ts';
import type { LossMessage, RejectionMessage } from './messages/schema.ts';
import { narrowedTypes } from './shared/schema-loss.ts';
import type { Finding, Observation, Rule } from './types.ts';

export const objectsInvalid: Rule = {
  id: 'objects-invalid',
  kind: 'notice',
  action: 'warn',
};

/**
 * An object is invalid where the rules would have it harmed by a change from no schema to its version's, or by
 * serving the versions that share its content.
 */
export function findInvalid(crd: Crd, version: CrdVersion, rules: readonly Rule[]): Finding[] {
  const diff = compareSchemas(rootSlot(undefined, true), versionSlot(crd, version));
  const versions = [{ name: version.name, before: version, after: version, ...diff }];
  const crossings = standingCrossings(crd, { ...version, storage: true });
  const found: Observation[] = [
    ...rules.flatMap((rule) => [
      ...(rule.onUpdate?.({ before: crd, after: crd, versions, crossings }, {}) ?? []),
    ]),
    ...crossings.flatMap((crossing) =>
      Array.from(narrowedTypes(version.name, crossing), (loss) => ({
        ...loss,
        version: crossing.target.name,
      })),
    ),
  ];
  return found.flatMap(({ version: name, path, message, probe }): Finding[] => {
    if (!probe || message.key === 'now-atomic') return [];
    const constraint = message.key === 'rejected-between-versions' ? message.constraint : message;
    return [
      {
        rule: objectsInvalid,
        version: name,
        path,
        message: { key: 'already-invalid', constraint: constraint as LossMessage | RejectionMessage },
        probe: { ...probe, harm: 'violated' },
        silent: 'unless-used',
      },
    ];
  });
}
