import type { User } from '../crd/types.ts';
import type { Action, Finding } from '../rules/types.ts';
import { isWithin } from '../schema/path.ts';
import { matchesGlob } from '../util/glob.ts';

export interface Exception {
  crd?: string;
  rule?: string;
  path?: string;
  user?: string;
  group?: string;
  action: Exclude<Action, 'deny'>;
  reason: string;
  /** Milliseconds since the epoch. */
  expiresAt?: number;
}

export interface Policy {
  rules: Readonly<Record<string, Action>>;
  exceptions: readonly Exception[];
}

export interface Subject {
  crd: string;
  user: User | undefined;
  now: number;
  /** Whether the change goes back to an earlier release or schema. */
  isReturn?: boolean;
}

export interface Ruling {
  action: Action;
  /** The exception that eased the action. */
  exception?: Exception;
}

export const DEFAULT_POLICY: Policy = { rules: {}, exceptions: [] };

const MILDEST_FIRST: readonly Action[] = ['off', 'warn', 'deny-if-used', 'deny'];

/** The mildest of the rule's action and those of the exceptions that match, so their order does not matter. */
export function rulingFor(policy: Policy, finding: Finding, subject: Subject): Ruling {
  const { id, action, actionOnReturn = action } = finding.rule;
  let ruling: Ruling = { action: policy.rules[id] ?? (subject.isReturn ? actionOnReturn : action) };
  for (const exception of policy.exceptions) {
    const isMilder = MILDEST_FIRST.indexOf(exception.action) < MILDEST_FIRST.indexOf(ruling.action);
    if (isMilder && covers(exception, finding, subject)) ruling = { action: exception.action, exception };
  }
  return ruling;
}

function covers(exception: Exception, finding: Finding, subject: Subject): boolean {
  const { crd, rule, path, user, group, expiresAt = Infinity } = exception;
  const { username, groups = [] } = subject.user ?? {};
  return (
    subject.now < expiresAt &&
    (rule === undefined || rule === finding.rule.id) &&
    (crd === undefined || matchesGlob(crd, subject.crd)) &&
    (path === undefined || (finding.path !== undefined && isWithin(finding.path, path))) &&
    (user === undefined || (username !== undefined && matchesGlob(user, username))) &&
    (group === undefined || groups.some((name) => matchesGlob(group, name)))
  );
}
