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
