import type { Crd } from '../crd/types.ts';
import { compareCrds } from '../crd/update.ts';
import { boundsTightened } from './bounds-tightened.ts';
import { celRuleAdded } from './cel-rule-added.ts';
import { combinatorChanged } from './combinator-changed.ts';
import { conversionChanged } from './conversion-changed.ts';
import { crdDeleted } from './crd-deleted.ts';
import { crdStale } from './crd-stale.ts';
import { crdUnprotected } from './crd-unprotected.ts';
import { defaultChanged } from './default-changed.ts';
import { deletionPending } from './deletion-pending.ts';
import { enumNarrowed } from './enum-narrowed.ts';
import { fieldRemoved } from './field-removed.ts';
import { fieldsHidden } from './fields-hidden.ts';
import { formatChanged } from './format-changed.ts';
import { helmDowngrade } from './helm-downgrade.ts';
import { identityChanged } from './identity-changed.ts';
import { listTypeChanged } from './list-type-changed.ts';
import { managedFieldsStale } from './managed-fields-stale.ts';
import { manifestPruned } from './manifest-pruned.ts';
import { nameRemoved } from './name-removed.ts';
import { nullableRemoved } from './nullable-removed.ts';
import { objectsInvalid } from './objects-invalid.ts';
import { objectsStranded } from './objects-stranded.ts';
import { objectsUnlistable } from './objects-unlistable.ts';
import { ownerChanged } from './owner-changed.ts';
import { patternChanged } from './pattern-changed.ts';
import { requiredAdded } from './required-added.ts';
import { pastLimit } from './shared/past-limit.ts';
import { storedVersionRemoved } from './stored-version-removed.ts';
import { storedVersionUnmigrated } from './stored-version-unmigrated.ts';
import { subresourceChanged } from './subresource-changed.ts';
import { subresourceRemoved } from './subresource-removed.ts';
import { typeChanged } from './type-changed.ts';
import { unclassifiedChange } from './unclassified-change.ts';
import { unknownFieldsPruned } from './unknown-fields-pruned.ts';
import { versionLossy } from './version-lossy.ts';
import { versionRemoved } from './version-removed.ts';
import type { Finding, Memory, Observation, Rule } from './types.ts';

/** Every rule, the most harmful first. Reports keep this order. */
export const RULES: readonly Rule[] = [
  crdDeleted,
  objectsStranded,
  storedVersionRemoved,
  storedVersionUnmigrated,
  identityChanged,
  fieldRemoved,
  unknownFieldsPruned,
  versionLossy,
  typeChanged,
  nullableRemoved,
  requiredAdded,
  enumNarrowed,
  boundsTightened,
  patternChanged,
  formatChanged,
  listTypeChanged,
  combinatorChanged,
  celRuleAdded,
  helmDowngrade,
  ownerChanged,
  crdStale,
  manifestPruned,
  objectsUnlistable,
  deletionPending,
  fieldsHidden,
  crdUnprotected,
  objectsInvalid,
  managedFieldsStale,
  versionRemoved,
  conversionChanged,
  subresourceRemoved,
  subresourceChanged,
  defaultChanged,
  nameRemoved,
  unclassifiedChange,
];

export function findInUpdate(before: Crd, after: Crd, memory: Memory = {}): Finding[] {
  const update = compareCrds(before, after);
  return collect((rule) => rule.onUpdate?.(update, memory));
}

export function findInDeletion(crd: Crd): Finding[] {
  return collect((rule) => rule.onDelete?.(crd));
}

/** For one CRD. Past it, each rule that has more to say gives one finding for all the rest. */
const MAX_FINDINGS = 20_000;

export function collect(observe: (rule: Rule) => Iterable<Observation> | undefined): Finding[] {
  const findings: Finding[] = [];
  for (const rule of RULES) {
    for (const observation of observe(rule) ?? []) {
      const isPastLimit = findings.length >= MAX_FINDINGS;
      const { actionOnReturn } = observation;
      if (isPastLimit) findings.push({ rule, ...pastLimit() });
      else findings.push({ rule: actionOnReturn ? { ...rule, actionOnReturn } : rule, ...observation });
      if (isPastLimit) break;
    }
  }
  return findings;
}
