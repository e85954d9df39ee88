import { createHash } from 'node:crypto';
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { StateDocument } from '../../cluster/state.ts';
import { wouldDeny } from '../../review/verdict.ts';
import { Batch } from '../../util/batch.ts';
import { bounded } from './bound.ts';
import { HISTORY } from './format.ts';
import { addToHistory, entryFor, type Happening } from './record.ts';

const GAP_MS = 500;
const MAX_WAITING_FINDINGS = 20_000;

/** Keeps what was denied, or would have been, for `crd-guard history`. */
export function history({ cluster, onStateError }: GuardContext): Feature {
  if (!cluster) return {};
  const document = new StateDocument(cluster.client, cluster.namespace, HISTORY);
  const onError = (error: unknown): void => onStateError('history', error);
  const recorder = new Batch<Happening>({
    gapMs: GAP_MS,
    capacity: MAX_WAITING_FINDINGS,
    weigh: (happening) => ('findings' in happening ? happening.findings.length : 1),
    onError,
    async write(records) {
      const happenings = [...records.values()];
      await document.update(async (stored) => bounded(await addToHistory(stored, happenings)), onError);
    },
  });
  return {
    observe({ request, verdicts }) {
      if (request.dryRun) return;
      const user = request.userInfo?.username || 'an unknown user';
      for (const { crd, judgements } of verdicts) {
        const blocking = judgements.filter((one) => one.action === 'deny' || wouldDeny(one));
        if (blocking.length === 0) continue;
        const { name } = crd.metadata;
        const lines = blocking.map(
          ({ finding: { rule, version, path }, action, evidence }) =>
            `${rule.id} ${version} ${path} ${action} ${evidence?.affected} ${evidence?.total}`,
        );
        // A retry costs this hash and a count.
        const key = createHash('sha256')
          .update([name, user, ...lines].join('\n'))
          .digest('base64');
        recorder.add(key, () => ({ findings: blocking.map((one) => entryFor(name, user, one)) }));
      }
    },
    onAnnouncement({ reason, identity, pause }) {
      if (pause) recorder.add(`${reason} ${identity}`, () => pause);
    },
    stop: () => recorder.stop(),
  };
}
