import { type Announcement, crdReference } from '../../admission/announcement.ts';
import type { Decision, Feature, GuardContext } from '../../admission/feature.ts';
import { collectorAdvice, isGarbageCollector } from '../../report/reply/deletion-advice.ts';
import { digest } from '../../report/reply/digest.ts';
import { isDenied, type Judgement, type Verdict, withoutPreviews, wouldDeny } from '../../review/verdict.ts';
import { canonicalJson, isObject } from '../../util/json.ts';
import { clip } from '../../util/text.ts';
import { eventName, eventWriter } from './write-event.ts';

interface Kind {
  reason: string;
  lead: string;
  pick: (judgement: Judgement) => boolean;
}

const ofRule = (id: string) => (judgement: Judgement) => judgement.finding.rule.id === id;

const DOWNGRADE: Kind = { reason: 'Downgrade', lead: 'Downgrade', pick: ofRule('helm-downgrade') };
const STALE: Kind = { reason: 'StaleCrd', lead: 'Left stale', pick: ofRule('crd-stale') };
const WOULD_DENY: Kind = { reason: 'WouldDeny', lead: 'Would be denied', pick: wouldDeny };
const TOKEN: Kind = {
  reason: 'AllowedByToken',
  lead: 'Allowed by token',
  pick: ({ waiver }) => waiver?.by === 'token',
};
const POLICY: Kind = {
  reason: 'AllowedByPolicy',
  lead: 'Allowed by policy',
  pick: ({ waiver, evidence }) =>
    waiver?.by === 'adoption' || (waiver?.by === 'exception' && Boolean(evidence?.affected)),
};
/** For a snapshot that no other Event of the decision tells of. */
const SAVED: Kind = { reason: 'Saved', lead: 'Saved', pick: () => true };
/** A denied downgrade did not happen, so it is part of the denial's Event and has none of its own. */
const DENIED: Kind = {
  reason: 'Denied',
  lead: 'Denied',
  pick: (judgement) => judgement.action === 'deny' || DOWNGRADE.pick(judgement) || STALE.pick(judgement),
};

/** Puts an Event on each CRD that a decision has something to say about. */
export function events(context: GuardContext): Feature {
  if (!context.cluster) return {};
  const recorder = eventWriter(context.cluster.client, (error) => context.onStateError('events', error));

  function observe({ request, outcome, verdicts, failure }: Decision): void {
    if (request.dryRun) return;
    const record = (
      name: string,
      uid: string | undefined,
      kind: Kind,
      what: string,
      text: () => string,
    ): void =>
      recorder.add(eventName(name, `${name}\n${uid}\n${kind.reason}\n${what}`), () => ({
        involvedObject: crdReference({ name: clip(name, 253), uid }),
        reason: kind.reason,
        message: `${kind.lead}, for ${clip(request.userInfo?.username || 'an unknown user', 200)}: ${text()}`,
      }));

    if (failure !== undefined && outcome !== 'allowed' && request.name) {
      const kind = outcome === 'denied' ? DENIED : WOULD_DENY;
      const text = `could not judge this request: ${clip(failure, 400)}`;
      record(request.name, uidOf(request.oldObject), kind, text, () => text);
    }
    for (const verdict of withoutPreviews(verdicts)) {
      const { crd, judgements, snapshot, notes = [] } = verdict;
      if (judgements.length === 0 && !snapshot) continue;
      const kinds = kindsFor(verdict, outcome).filter(({ pick }) => judgements.some(pick));
      const advice = isGarbageCollector(request.userInfo) && isDenied(verdict) ? [collectorAdvice(crd)] : [];
      for (const kind of kinds.length === 0 && snapshot ? [SAVED] : kinds) {
        record(crd.metadata.name, crd.metadata.uid, kind, identify(judgements.filter(kind.pick)), () =>
          [digest([withoutNames(verdict)], kind.pick), ...advice, ...notes].filter(Boolean).join(' | '),
        );
      }
    }
  }

  function onAnnouncement({
    involvedObject,
    reason,
    message,
    identity,
    verdict,
    hasEnded,
  }: Announcement): void {
    recorder.add(eventName(involvedObject.name, `${reason} ${identity}`), () => ({
      involvedObject,
      reason,
      message,
      isUnique: true,
      type: verdict && hasEnded ? 'Normal' : 'Warning',
    }));
  }
  return { observe, onAnnouncement, stop: () => recorder.stop() };
}

/** Events lie in the namespace `default`, whose readers must not learn what other namespaces hold. */
function withoutNames(verdict: Verdict): Verdict {
  const judgements = verdict.judgements.map(({ evidence, ...judgement }) => ({
    ...judgement,
    evidence: evidence && { ...evidence, objects: [], names: undefined },
  }));
  return { ...verdict, judgements };
}

function kindsFor(verdict: Verdict, outcome: Decision['outcome']): Kind[] {
  if (isDenied(verdict)) return [DENIED];
  // Where another CRD stops the release, this one's token is not spent.
  return outcome === 'denied' ? [DOWNGRADE, STALE] : [WOULD_DENY, TOKEN, POLICY, DOWNGRADE, STALE];
}

/** Leaves out the evidence, and the order that it gives, since objects come and go between retries. */
function identify(judgements: Judgement[]): string {
  return judgements
    .map(
      ({ finding }) =>
        `${finding.rule.id} ${finding.version} ${finding.path ?? canonicalJson(finding.message)}`,
    )
    .sort()
    .join('\n');
}

function uidOf(object: unknown): string | undefined {
  const uid = isObject(object) && isObject(object['metadata']) && object['metadata']['uid'];
  return typeof uid === 'string' ? uid : undefined;
}
