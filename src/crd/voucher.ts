import { retiredVersions } from './storage-record.ts';
import type { Crd } from './types.ts';
import { storageVersion } from './versions.ts';

/** `migrate` sets this just before its trim and removes it afterwards. */
export const VOUCHER_ANNOTATION = 'crd-guard.dev/migrated';

/**
 * Says that no object is stored in the old versions. Only a change of the spec could make that untrue, and that
 * raises the generation, so a voucher that is left behind or copied to another CRD permits nothing.
 */
export function voucherFor(crd: Crd): string {
  const { uid, generation } = crd.metadata;
  return [uid, generation, retiredVersions(crd).join(','), storageVersion(crd)?.name].join('/');
}

export function isVouchedFor(crd: Crd): boolean {
  return crd.metadata.annotations?.[VOUCHER_ANNOTATION] === voucherFor(crd);
}

/**
 * Whether this update is the report of Kubernetes' own migrator that it has written every object. A report that
 * merely stays on the CRD from an earlier migration says nothing of this trim.
 */
export function reportsMigration(before: Crd, after: Crd): boolean {
  const [was, is] = [migratingCondition(before), migratingCondition(after)];
  if (is?.status !== 'False' || is.reason !== 'MigrationSucceeded') return false;
  const isNew =
    was?.status !== is.status || was.reason !== is.reason || was.lastTransitionTime !== is.lastTransitionTime;
  // The spec must be the one that the migration began with. Older API servers do not keep this field.
  const began = was?.status === 'True' ? was.observedGeneration : is.observedGeneration;
  return isNew && (began ?? before.metadata.generation) === before.metadata.generation;
}

interface Condition {
  status: string;
  reason?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

function migratingCondition({ status }: Crd): Condition | undefined {
  return Array.isArray(status?.conditions)
    ? status.conditions.find(({ type }) => type === 'StorageMigrating')
    : undefined;
}
