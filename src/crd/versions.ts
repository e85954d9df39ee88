import { rootSlot, type Slot } from '../schema/slot.ts';
import type { Crd, CrdVersion } from './types.ts';

export function findVersion(crd: Crd, name: string): CrdVersion | undefined {
  return crd.spec.versions.find((version) => version.name === name);
}

export function storageVersion(crd: Crd): CrdVersion | undefined {
  return crd.spec.versions.find((version) => version.storage);
}

/** The versions that etcd may hold objects in, the storage version first. */
export function storedVersions(crd: Crd): string[] {
  const storage = storageVersion(crd);
  // A manifest's status may be stale. In a cluster, each stored version is in the spec.
  const listed = crd.status?.storedVersions?.filter((name) => findVersion(crd, name)) ?? [];
  return [...new Set([...(storage ? [storage.name] : []), ...listed])];
}

/** The version to read objects through. The storage version needs no conversion, so it is preferred. */
export function listableVersion(crd: Crd): CrdVersion | undefined {
  const storage = storageVersion(crd);
  return storage?.served ? storage : crd.spec.versions.find((version) => version.served);
}

/** Whether discovery puts one version before another, so that kubectl picks it: stable, then beta, then alpha. */
export function isPreferred(one: string, other: string): boolean {
  const rank = (name: string): string => {
    const [, major, stage = 'stable', minor = ''] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
    return major ? stage + major.padStart(10, '0') + minor.padStart(10, '0') : '';
  };
  return rank(one) === rank(other) ? one < other : rank(one) > rank(other);
}

export function versionSlot(crd: Crd, version: CrdVersion): Slot {
  return rootSlot(version.schema?.openAPIV3Schema, crd.spec.preserveUnknownFields === true);
}

export function convertsByWebhook(crd: Crd): boolean {
  return crd.spec.conversion?.strategy === 'Webhook';
}
