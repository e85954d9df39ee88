// What the gate lets through, the CRD webhook must let through too, on any replica: else the release is half applied.
import { createHash } from 'node:crypto';
import { schemaFingerprint } from '../../crd/fingerprint.ts';
import { owningRelease } from '../../crd/ownership.ts';
import type { Crd } from '../../crd/types.ts';
import { isHook } from '../../plan/marks.ts';
import type { ReviewedStep } from '../../plan/review.ts';
import { isDenied, type Judgement, type Verdict, waive } from '../../review/verdict.ts';
import { own } from '../../util/json.ts';
import type { Clearance, Releases, Revision } from './revisions.ts';

/** A clearance ends with its revision. This is for one whose end the gate is not told of, as when Helm is killed. */
const LIFE_MS = 60 * 60_000;

function digestOf({ finding: { rule, version, path } }: Judgement): string {
  return createHash('sha256').update(`${rule.id}\0${version}\0${path}`).digest('base64url').slice(0, 11);
}

/** The clearances of a revision that goes ahead. A write that raises no finding needs none. */
export function clearancesFor(steps: ReviewedStep[], now: number): Revision['passed'] {
  const clearances = steps.flatMap(
    ({ change, live, after, verdict, memory, isLeftToHook }): [string, Clearance][] => {
      const isWritten = change === 'update' || change === 'delete';
      if (!isWritten || !live?.metadata.uid || !(verdict.examined?.length || memory?.isReturn)) return [];
      const allowed = verdict.judgements.filter(({ waiver }) => waiver?.by === 'token').map(digestOf);
      const clearance: Clearance = {
        schemas: after && schemaFingerprint(after),
        isReturn: memory?.isReturn || undefined,
        hadSchemasBefore: memory?.hadSchemasBefore || undefined,
        rewritesOwn: memory?.rewritesOwn || undefined,
        allowed: allowed.length > 0 ? allowed : undefined,
        isOpen: isLeftToHook || isDenied(verdict) || undefined,
      };
      return [[live.metadata.uid, clearance]];
    },
  );
  return clearances.length > 0 ? { at: now, crds: Object.fromEntries(clearances) } : undefined;
}

/** Whether a write is worth a look at the clearances: a deletion, or a change of the spec that bears Helm's marks. */
export function mayHaveClearance(before: Crd, after: Crd | undefined): boolean {
  if (!after) return true;
  const isByHelm = owningRelease(after) !== undefined || isHook(after);
  return isByHelm && after.metadata.generation !== before.metadata.generation;
}

/** The clearance for exactly this write, if a revision that is under way has one. */
export function findClearance(
  releases: Releases,
  before: Crd,
  after: Crd | undefined,
  now: number,
): Clearance | undefined {
  const clearances = releases.flatMap(({ revisions }) => {
    const passed = revisions.at(-1)?.passed;
    return (passed && now - passed.at < LIFE_MS && own(passed.crds, before.metadata.uid ?? '')) || [];
  });
  if (clearances.length === 0) return undefined;
  const schemas = after && schemaFingerprint(after);
  return clearances.findLast((clearance) => clearance.schemas === schemas);
}

/**
 * Lifts the denials that the gate has settled: a token that it took may have expired since, and this replica may
 * not get through the objects in time. Harm that only shows now stays denied.
 */
export function honour(verdict: Verdict, { allowed, isOpen }: Clearance): Verdict {
  const wasAllowed = (one: Judgement): boolean => Array.isArray(allowed) && allowed.includes(digestOf(one));
  // Whether a CRD has objects is quickly told, so a deletion is never passed unseen.
  const isSettled = verdict.after !== undefined && !isOpen;
  const wasSeen = ({ action, evidence }: Judgement): boolean =>
    action === 'deny' && isSettled && evidence?.affected === 0 && evidence.blind?.kind === 'timeout';
  const waived = waive(verdict, { by: 'token' }, wasAllowed);
  return { ...waived, judgements: waived.judgements.filter((one) => !wasSeen(one)) };
}
