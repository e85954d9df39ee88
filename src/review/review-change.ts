import type { Crd, User } from '../crd/types.ts';
import type { Policy } from '../policy/policy.ts';
import { helmDowngrade } from '../rules/helm-downgrade.ts';
import { findInDeletion, findInUpdate } from '../rules/index.ts';
import { findInRewrite } from '../rules/rewrite.ts';
import { findInCluster } from '../rules/scan.ts';
import type { Finding, Rule } from '../rules/types.ts';
import { judge } from './judge.ts';
import type { ObjectSource } from './objects.ts';
import { exceptOwnValues, type UpdateMemory } from './own-objects.ts';
import type { Verdict } from './verdict.ts';

/** What happens to a CRD. */
export type Change = {
  /** The CRD as it is now. */
  before: Crd;
  /** Where a token may be presented, beside `before`. */
  after?: Crd;
  /** What only the caller can see, such as a downgrade of the whole release. */
  extraFindings?: Finding[];
} & (
  | { type: 'update'; after: Crd; memory?: UpdateMemory }
  | { type: 'deletion' }
  /** Every object is written again in the storage version. */
  | { type: 'rewrite' }
  /** Nothing: the risks that the CRD already has are wanted. */
  | { type: 'scan'; hasObjects: boolean }
  /** Nothing that the rules can see, so only `extraFindings` are judged. */
  | { type: 'none' }
);

export interface ReviewOptions {
  policy: Policy;
  /** Who makes the change, for the policy's exceptions. */
  user?: User;
  /** Missing when there is no cluster. */
  objects?: ObjectSource;
  /** Gives the signal that ends the look at the objects. A change with no findings never calls it. */
  deadline?: () => AbortSignal;
  now?: number;
}

/**
 * The one way from a change to its verdict, as enforce mode gives it. The webhook, the release gate and every
 * command call this, so they cannot disagree.
 */
export function reviewChange(change: Change, options: ReviewOptions): Promise<Verdict> {
  const { before, after, extraFindings = [] } = change;
  const findings = findSafely(change).concat(extraFindings);
  if (findings.length === 0) return Promise.resolve({ crd: before, after, judgements: [] });
  const memory = change.type === 'update' ? change.memory : undefined;
  const isReturn =
    Boolean(memory?.isReturn || memory?.hadSchemasBefore) ||
    findings.some(({ rule }) => rule === helmDowngrade);
  const skipsOwn = isReturn && Boolean(memory?.rewritesOwn);
  const judged = skipsOwn ? findings.map((finding) => exceptOwnValues(before, finding)) : findings;
  return judge(
    { before, after, findings: judged, isReturn, skipsOwn },
    { ...options, signal: options.objects && options.deadline?.() },
  );
}

const INTERNAL_ERROR: Rule = { id: 'internal-error', kind: 'data', action: 'deny' };

/** A failure becomes a finding, so that it denies and still has the usual ways out: a token or a pause. */
function findSafely(change: Change): Finding[] {
  try {
    return find(change);
  } catch (error) {
    return [{ rule: INTERNAL_ERROR, message: { key: 'not-judged', cause: (error as Error).message } }];
  }
}

function find(change: Change): Finding[] {
  switch (change.type) {
    case 'update':
      return findInUpdate(change.before, change.after, change.memory);
    case 'deletion':
      return findInDeletion(change.before);
    case 'rewrite':
      return findInRewrite(change.before);
    case 'scan':
      return findInCluster(change.before, change.hasObjects);
    case 'none':
      return [];
  }
}
