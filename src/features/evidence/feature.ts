import { setTimeout as sleep } from 'node:timers/promises';
import { crdReference } from '../../admission/announcement.ts';
import type { Decision, Feature, GuardContext } from '../../admission/feature.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { isLater } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { METADATA_ONLY } from '../../kube/list.ts';
import { crdPath } from '../../kube/paths.ts';
import { digest } from '../../report/reply/digest.ts';
import { CouldNotLook, type ObjectSource } from '../../review/objects.ts';
import { reviewChange } from '../../review/review-change.ts';
import { type Verdict, waive, type Waiver, wouldDeny } from '../../review/verdict.ts';
import { Jobs } from '../../util/jobs.ts';
import { clip } from '../../util/text.ts';

const LIMIT_MS = 15 * 60_000;
/** Each holds two CRDs and a page of objects. */
const MAX_REVIEWS = 16;
/** For a list to reach the API server ahead of the change. */
const HEAD_START_MS = 100;

/** Audit mode and a pause let a change through before a long check ends. This ends the check, and records it. */
export function finishedVerdicts({ cluster, policy, log, stopping, announce }: GuardContext): Feature {
  if (!cluster) return {};
  const jobs = new Jobs<Promise<void>>(LIMIT_MS);
  stopping.addEventListener('abort', () => jobs.endAll());

  function record(verdict: Verdict, waiver: Waiver, { request }: Decision): void {
    if (stopping.aborted) return;
    const { metadata } = verdict.crd;
    const user = request.userInfo?.username;
    const judgements = waive(verdict, waiver).judgements.filter(wouldDeny);
    // Anyone may read Events.
    const unnamed = judgements.map(({ evidence, ...rest }) => ({
      ...rest,
      evidence: evidence && { ...evidence, objects: [], names: undefined },
    }));
    const outcome = digest([{ ...verdict, judgements: unnamed }], wouldDeny);
    const message = `The check of the change by ${clip(user || 'an unknown user', 200)} has ended. ${
      outcome ? `It would have been denied: ${outcome}` : 'It would have been allowed.'
    }`;
    log.info({ crd: metadata.name, user, finished: outcome ? 'would-deny' : 'allowed' }, message);
    announce({
      involvedObject: crdReference(metadata),
      reason: 'VerdictFinished',
      message,
      identity: `${metadata.uid} ${metadata.generation} ${outcome}`,
      verdict: { ...verdict, judgements },
      user,
      hasEnded: !outcome,
    });
  }

  return {
    beforeReply(decision) {
      const { request, verdicts, change } = decision;
      if (decision.outcome !== 'would-deny' || request.dryRun || !change?.after) return undefined;
      const unfinished = verdicts.flatMap(({ judgements }) =>
        judgements.filter((one) => wouldDeny(one) && one.evidence?.blind?.kind === 'timeout'),
      );
      const waiver = unfinished[0]?.waiver;
      if (!waiver) return undefined;
      const { name } = change.before.metadata;
      if (jobs.all().length >= MAX_REVIEWS) {
        log.warn({ crd: name }, 'too many checks are going on to finish this one');
        return undefined;
      }
      // The new schema hides just what a data rule looks for.
      const willHide = unfinished.some(({ finding }) => finding.rule.kind === 'data');
      const objects = willHide ? beforeTheChange(cluster) : unshared(cluster);
      void jobs.join(request.uid, (signal) =>
        reviewChange(change, { policy, user: request.userInfo, objects, deadline: () => signal })
          .then((verdict) => record(verdict, waiver, decision))
          .catch((error: unknown) => log.error({ crd: name, err: error }, 'could not finish a check'))
          .finally(() => jobs.end(request.uid)),
      );
      return willHide ? sleep(HEAD_START_MS) : undefined;
    },
  };
}

/** A shared pass ends with the change. */
function unshared({ objects }: Cluster): ObjectSource {
  return { pages: objects.pages.bind(objects), kubernetesMinor: () => objects.kubernetesMinor() };
}

/** Lists in one request, which keeps the schema that it began with, and fails if that was already the new one. */
function beforeTheChange({ client, objects }: Cluster): ObjectSource {
  return {
    kubernetesMinor: () => objects.kubernetesMinor(),
    async *pages(crd, query) {
      const { signal } = query;
      let listedAt: string | undefined;
      for await (const page of objects.pages(crd, { ...query, atOnce: !query.metadataOnly })) {
        listedAt = page.resourceVersion;
        yield page;
      }
      if (query.metadataOnly) return;
      const now = await client.find<Crd>(crdPath(crd.metadata.name), { accept: METADATA_ONLY, signal });
      const hasChanged = now?.metadata.generation !== crd.metadata.generation;
      if (hasChanged && !isLater(now?.metadata.resourceVersion, listedAt))
        throw new CouldNotLook('list-failed', 'the change took effect before they were read');
    },
  };
}
