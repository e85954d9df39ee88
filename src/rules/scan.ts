import type { Crd } from '../crd/types.ts';
import { listableVersion } from '../crd/versions.ts';
import { collect, RULES } from './index.ts';
import { nullableRemoved } from './nullable-removed.ts';
import { findInvalid } from './objects-invalid.ts';
import { typeChanged } from './type-changed.ts';
import type { Finding } from './types.ts';

const CONSTRAINTS = [typeChanged, nullableRemoved, ...RULES.filter(({ kind }) => kind === 'validation')];

/** The risks of a CRD as it stands. They are there already, so unless a policy says otherwise they only warn. */
export function findInCluster(crd: Crd, hasObjects: boolean): Finding[] {
  const risks = collect((rule) => rule.onScan?.(crd)).map((finding): Finding => ({
    ...finding,
    rule: { ...finding.rule, action: 'warn' },
  }));
  const version = hasObjects ? listableVersion(crd) : undefined;
  return version ? [...risks, ...findInvalid(crd, version, CONSTRAINTS)] : risks;
}
