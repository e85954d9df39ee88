// What a decision gives cause to save. All of it is pure.
import { createHash } from 'node:crypto';
import type { Decision } from '../../admission/feature.ts';
import type { Crd } from '../../crd/types.ts';
import { findVersion } from '../../crd/versions.ts';
import type { Verdict } from '../../review/verdict.ts';
import { conversionChanged } from '../../rules/conversion-changed.ts';
import { isDeletion } from '../../rules/crd-deleted.ts';
import type { Finding, ProbeTools } from '../../rules/types.ts';
import { DeletionCollector } from './capture/deletion-collector.ts';
import { isTestable, updateTests } from './capture/harm.ts';
import type { ChangeToSave } from './capture/subject.ts';
import { UpdateCollector } from './capture/update-collector.ts';

type Examined = NonNullable<Verdict['examined']>[number];
type Plan = Pick<ChangeToSave, 'definitions' | 'cause' | 'clearedAt' | 'keepsCrd' | 'collector'> & {
  keyParts: unknown;
};

const MANY_OBJECTS = 5000;

/** Undefined when there is nothing to save or to watch. Its fate is `waits` wherever a token lets harm through. */
export function subjectOf(
  verdict: Verdict,
  decision: Decision,
  tools: () => ProbeTools,
): ChangeToSave | undefined {
  const { change, outcome, request } = decision;
  const after = change ? change.after : verdict.after;
  const isDenied = outcome === 'denied';
  // Objects go by other routes around a deletion, even a denied one. Nothing else that is denied loses any.
  if (isDenied && (after || !change)) return undefined;
  const plan = after
    ? planUpdate(verdict, after, Boolean(change), tools)
    : planDeletion(verdict, Boolean(change));
  if (!plan) return undefined;

  const { keyParts, ...rest } = plan;
  const { name, uid, generation } = verdict.crd.metadata;
  const key = createHash('sha256').update(JSON.stringify([name, uid, generation, keyParts]));
  // Helm ignores a denial of an uninstall, which the gate sees as an update of the release.
  const canWait = change !== undefined || request.operation === 'CREATE';
  const isHarmful = plan.collector !== undefined && plan.clearedAt === undefined;
  const hasToken = verdict.judgements.some(({ waiver }) => waiver?.by === 'token');
  return {
    ...rest,
    key: key.digest('base64url').slice(0, 16),
    user: request.userInfo?.username || 'an unknown user',
    fate: isDenied ? 'denied' : hasToken && isHarmful && canWait ? 'waits' : 'goes-ahead',
    isImminent: change !== undefined,
  };
}

function planDeletion({ crd, examined = [] }: Verdict, isImminent: boolean): Plan | undefined {
  const deletion = examined.find(({ finding }) => isDeletion(finding));
  const evidence = deletion?.evidence;
  const isEmpty = evidence?.checked === 0 && !evidence.blind;
  // An empty list with no revision is that of a CRD that was never served.
  if (isEmpty && !evidence.resourceVersion) return undefined;
  // At the release gate only the objects that hooks might delete matter. The rest is saved at the deletion itself.
  if (!isImminent && (!deletion || isEmpty)) return undefined;
  return {
    definitions: { crd },
    cause: 'delete',
    keyParts: 'delete',
    collector: (around) => Promise.resolve(new DeletionCollector(crd, around, { isEmpty })),
  };
}

function planUpdate(
  verdict: Verdict,
  after: Crd,
  isImminent: boolean,
  tools: () => ProbeTools,
): Plan | undefined {
  const { crd, examined = [] } = verdict;
  if (examined.length === 0 && !dropsVersion(crd, after)) return undefined;
  const risks = examined.filter(({ finding }) => finding.rule.kind !== 'notice');
  const harmful = harmIn(verdict);
  const mayRace = ({ finding }: Examined): boolean =>
    isImminent && finding.rule.kind === 'data' && Boolean(finding.probe?.version) && isTestable(crd, finding);
  const isHarmful = new Set(harmful);
  const cleared = risks.filter((one) => mayRace(one) && !isHarmful.has(one) && one.evidence?.resourceVersion);
  const changesForm =
    dropsVersion(crd, after) || examined.some(({ finding }) => finding.rule === conversionChanged);
  const isBlind = verdict.judgements.some(({ evidence, waiver }) => evidence?.blind && waiver);
  const keepsCrd = (isBlind && harmful.length > 0) || (isImminent && changesForm);
  if (harmful.length + cleared.length === 0 && !keepsCrd) return undefined;

  const findingsOf = (list: Examined[]): Finding[] => list.map(({ finding }) => finding);
  const revisions = cleared.map(({ evidence }) => BigInt(evidence?.resourceVersion ?? 0));
  const collector: ChangeToSave['collector'] = async (around, { fate }) => {
    const tests = await updateTests(crd, after, tools(), {
      harmful: findingsOf(harmful),
      racing: findingsOf(harmful.filter(mayRace)),
      cleared: findingsOf(cleared),
      isHidden: harmful.some(({ evidence }) => evidence?.blind?.kind === 'not-served'),
    });
    const isMany = ({ evidence }: Examined): boolean =>
      evidence?.blind?.kind === 'timeout' || (evidence?.checked ?? 0) > MANY_OBJECTS;
    const mayBeOvertaken = isImminent && fate === 'goes-ahead' && harmful.some(isMany);
    return new UpdateCollector(crd, around, { isEmpty: harmful.length === 0, mayBeOvertaken }, tests);
  };
  const places = risks.map(({ finding: { rule, version, path } }) => `${rule.id} ${version} ${path}`);
  return {
    definitions: { crd, after },
    cause: 'update',
    keyParts: [places.sort(), after.spec.versions.map(({ name, served }) => [name, served])],
    keepsCrd,
    clearedAt:
      harmful.length === 0 && cleared.length > 0 ? revisions.reduce((a, b) => (a < b ? a : b)) : undefined,
    collector: harmful.length + cleared.length > 0 ? collector : undefined,
  };
}

/** Whether a change that goes ahead on this verdict harms objects, or could not be cleared. */
export function needsSnapshot(verdict: Verdict): boolean {
  return harmIn(verdict).length > 0;
}

function harmIn({ examined = [], judgements }: Verdict): Examined[] {
  const waived = new Set(judgements.flatMap(({ finding, waiver }) => (waiver ? finding : [])));
  return examined.filter(({ finding, evidence }) => {
    const { kind } = finding.rule;
    // A finding that the policy turns off has no evidence. It loses data all the same.
    const isUncleared = (!evidence || evidence.blind) && (kind === 'data' || waived.has(finding));
    // What objects cannot settle is about future writes.
    return kind !== 'notice' && !finding.notEvaluated && (isUncleared || Boolean(evidence?.affected));
  });
}

function dropsVersion(before: Crd, after: Crd): boolean {
  return before.spec.versions.some(({ name, served }) => {
    const next = findVersion(after, name);
    return !next || (served && !next.served);
  });
}
