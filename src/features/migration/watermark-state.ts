import { RETIREMENT_CAUSES, type StorageRecord } from '../../crd/storage-record.ts';
import { isObject } from '../../util/json.ts';
import type { StateFormat } from '../../cluster/state.ts';

/** By uid, so that a CRD made again under the same name inherits nothing. Only CRDs with old stored versions. */
export type WatermarkState = Record<string, StorageRecord>;

export const WATERMARK_FORMAT: StateFormat<WatermarkState> = {
  name: 'crd-guard-watermarks',
  version: 1,
  empty: () => ({}),
  isValid: (value): value is WatermarkState => isObject(value) && Object.values(value).every(isRecord),
};

function isRecord(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { name, generation, resourceVersion, storage, retired } = value;
  return (
    typeof name === 'string' &&
    typeof storage === 'string' &&
    Number.isInteger(generation) &&
    isResourceVersion(resourceVersion) &&
    isObject(retired) &&
    Object.values(retired).every(isRetirement)
  );
}

function isRetirement(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { since, cause, watermark, seenAt, late = [] } = value;
  return (
    Number.isInteger(since) &&
    RETIREMENT_CAUSES.some((known) => known === cause) &&
    (watermark === undefined || isResourceVersion(watermark)) &&
    (seenAt === undefined || typeof seenAt === 'number') &&
    Array.isArray(late) &&
    late.every(isResourceVersion)
  );
}

function isResourceVersion(value: unknown): boolean {
  return typeof value === 'string' && /^[1-9]\d*$/.test(value);
}
