// Puts back what a CRD lacks to hold its saved values. It only ever adds, so no later object is harmed.
import type { Crd, CrdVersion } from '../../../crd/types.ts';
import { convertsByWebhook, findVersion, storageVersion, versionSlot } from '../../../crd/versions.ts';
import { formatPath, ITEMS, type Path, ROOT } from '../../../schema/path.ts';
import { fieldSlot, itemsSlot, otherFieldsSlot, type Slot } from '../../../schema/slot.ts';
import type { Schema } from '../../../schema/types.ts';
import { FREE_FORM } from '../../../schema/value-types.ts';
import { own } from '../../../util/json.ts';
import { type LostPlace, placesLost } from './places.ts';

export interface Repair {
  crd: Crd;
  /** What was put back, in words. */
  changes: string[];
}

const KEEPS_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';
const EMBEDDED = 'x-kubernetes-embedded-resource';

/** `savedIn` names the versions that the snapshot's objects were read through. */
export function repairCrd(old: Crd, live: Crd, savedIn: ReadonlySet<string>): Repair {
  const crd = structuredClone(live);
  const changes: string[] = [];
  for (const [index, version] of old.spec.versions.entries()) {
    const present = findVersion(crd, version.name);
    if (!present) crd.spec.versions.splice(index, 0, { ...structuredClone(version), storage: false });
    else if (version.served && !present.served) present.served = true;
    else continue;
    changes.push(`version ${version.name}`);
  }
  // Without its webhook, a version that comes back would be read as if it had the others' schema.
  if (
    crd.spec.versions.length > live.spec.versions.length &&
    convertsByWebhook(old) &&
    !convertsByWebhook(crd)
  ) {
    crd.spec.conversion = old.spec.conversion;
    changes.push('the conversion webhook');
  }
  function keepAllOf(source: Slot, target: CrdVersion): void {
    if (!target.schema?.openAPIV3Schema && crd.spec.preserveUnknownFields) return;
    (target.schema ??= {}).openAPIV3Schema ??= { type: 'object' };
    widen(
      source,
      () => versionSlot(crd, target),
      ROOT,
      (text) => changes.push(`${target.name} ${text}`),
    );
  }
  for (const version of old.spec.versions) {
    const same = crd.spec.versions.filter(({ name }) => name === version.name);
    for (const target of savedIn.has(version.name) ? versionsThatPrune(old, crd, version.name) : same)
      keepAllOf(versionSlot(old, version), target);
  }
  // With no conversion, a write through a version that is served again would prune what it does not declare.
  const storage = convertsByWebhook(crd) ? undefined : storageVersion(crd);
  for (const version of crd.spec.versions) {
    if (storage && version !== storage && version.served && !findVersion(live, version.name)?.served)
      keepAllOf(versionSlot(crd, storage), version);
  }
  return { crd, changes };
}

/** The CRD as it can be created today. Pruning can no longer be turned off for a whole CRD, only in its schemas. */
export function creatable(old: Crd): Crd {
  const { preserveUnknownFields, ...spec } = old.spec;
  return preserveUnknownFields ? repairCrd(old, { ...old, spec }, new Set()).crd : old;
}

/** Where going from `old` to `next` loses values of objects that were read through a version. */
export function placesLostIn(old: Crd, next: Crd, name: string): LostPlace[] {
  const version = findVersion(old, name);
  if (!version) return [];
  const same = findVersion(next, name);
  // Without the subresource, whoever replaces an object erases its status.
  const erasesStatus = version.subresources?.status && same && !same.subresources?.status;
  const pruned = versionsThatPrune(old, next, name).flatMap((other) =>
    placesLost(versionSlot(old, version), versionSlot(next, other))
      // Another version's defaults and nulls were never this one's.
      .filter(({ only }) => !only || other.name === name)
      .map((place) => ({ ...place, wasHidden: !place.only && (other.name === name || other.storage) })),
  );
  return erasesStatus ? [...pruned, { steps: ['status'], isErased: true }] : pruned;
}

/** With no conversion, an object also passes through the schema of each version that has come into use. */
function versionsThatPrune(old: Crd, next: Crd, name: string): CrdVersion[] {
  const isNewInUse = (version: CrdVersion): boolean =>
    (version.storage === true && (convertsByWebhook(old) || storageVersion(old)?.name !== version.name)) ||
    (version.served === true && (convertsByWebhook(old) || !findVersion(old, version.name)?.served));
  return next.spec.versions.filter(
    (version) => version.name === name || (!convertsByWebhook(next) && isNewInUse(version)),
  );
}

/** Changes the schema of `current()` until it keeps all that `old` kept. A slot is stale once its schema changes. */
function widen(old: Slot, current: () => Slot, path: Path, report: (change: string) => void): void {
  const { schema, role, unknownFields } = current();
  if (role === 'metadata' || unknownFields === 'kept-throughout' || schema === FREE_FORM) return;
  const turnOn = (keyword: 'nullable' | typeof KEEPS_UNKNOWN | typeof EMBEDDED): void => {
    schema[keyword] = true;
    report(`${formatPath(path)} (${keyword})`);
  };
  if (old.schema.nullable && !schema.nullable && old.schema !== FREE_FORM) turnOn('nullable');
  // Types are left as they are, since later objects rely on them.
  if (old.schema.type && old.schema.type !== schema.type) return;
  if (schema.type === 'array') {
    const list = current();
    return widen(itemsSlot(old), () => itemsSlot(list), { parent: path, step: ITEMS }, report);
  }
  if (schema.type !== 'object') return;
  if (old.schema[EMBEDDED] && !schema[EMBEDDED] && !schema.additionalProperties) turnOn(EMBEDDED);

  const others = otherFieldsSlot(old);
  if (others && !otherFieldsSlot(current())) {
    const values = old.schema.additionalProperties;
    // A schema cannot have both properties and additionalProperties.
    if (values == null || schema.properties) turnOn(KEEPS_UNKNOWN);
    else {
      schema.additionalProperties = structuredClone(values);
      report(formatPath({ parent: path, step: { except: [] } }));
    }
  }
  const slot = current();
  const descend = (from: Slot | undefined, to: () => Slot | undefined, step: Path['step']): void => {
    if (from && to()) widen(from, to as () => Slot, { parent: path, step }, report);
  };
  descend(others, () => otherFieldsSlot(slot), { except: [] });
  for (const name of Object.keys({ ...old.schema.properties, ...schema.properties })) {
    const declared: Schema | undefined = own(old.schema.properties, name);
    if (declared && !fieldSlot(slot, name)) {
      schema.properties = { ...schema.properties, [name]: structuredClone(declared) };
      report(formatPath({ parent: path, step: name }));
    }
    descend(fieldSlot(old, name), () => fieldSlot(slot, name), name);
  }
}
