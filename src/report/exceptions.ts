// Exceptions that the guard suggests, in a denial and from the history.
import type { Exception } from '../policy/policy.ts';
import { RULES } from '../rules/index.ts';
import { plain } from '../util/text.ts';

export interface PrintedException {
  crd?: string;
  rule?: string;
  path?: string;
  user?: string;
  group?: string;
  action?: string;
  expires?: string;
  reason: string;
}

export function asPrinted({ action, expiresAt, ...rest }: Exception): PrintedException {
  const expires = expiresAt === undefined ? undefined : new Date(expiresAt).toISOString().replace('.000', '');
  return { ...rest, action: action === 'warn' ? undefined : action, expires };
}

/** A standing exception to one of these would give up all of a CRD's objects, whatever the later cause. */
const ONE_TIME_RULES = [
  'crd-deleted',
  'objects-stranded',
  'stored-version-removed',
  'stored-version-unmigrated',
];

/** A policy that names an unknown rule, such as `internal-error`, is refused whole. */
export function canBeExcepted(ruleId: string): boolean {
  return !ONE_TIME_RULES.includes(ruleId) && RULES.some(({ id }) => id === ruleId);
}

/** An item of `exceptions`. All text is inside JSON strings, where YAML reads the escapes that `plain` writes. */
export function exceptionAsYaml(exception: PrintedException): string[] {
  return Object.entries(exception)
    .filter(([, value]) => value !== undefined)
    .map(([key, value], index) => plain(`  ${index === 0 ? '-' : ' '} ${key}: ${JSON.stringify(value)}`));
}
