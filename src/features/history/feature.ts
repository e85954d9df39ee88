import { createHash } from 'node:crypto';
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { StateDocument } from '../../cluster/state.ts';
import {
  isUnfinished,
  type Judgement,
  type Verdict,
  withoutPreviews,
  wouldDeny,
} from '../../review/verdict.ts';
import { Batch } from '../../util/batch.ts';
import { bounded } from './bound.ts';
import { HISTORY } from './format.ts';
import { addToHistory, entryFor, type Happening, type Occasion } from './record.ts';

const UNKNOWN_USER = 'an unknown user';
const GAP_MS = 500;
const MAX_WAITING_FINDINGS = 20_000;

/** Keeps what was denied, let through or found afterwards, for `crd-guard history`. */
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

  function record(crd: string, user: string, judgements: Judgement[], occasion: Occasion): void {
    if (judgements.length === 0) return;
    const lines = judgements.map(
      ({ finding: { rule, version, path }, action, waiver, evidence }) =>
        `${rule.id} ${version} ${path} ${action} ${waiver?.by} ${evidence?.affected} ${evidence?.total}`,
    );
    // A retry costs this hash and a count.
    const key = createHash('sha256')
      .update([crd, user, JSON.stringify(occasion), ...lines].join('\n'))
      .digest('base64');
    recorder.add(key, () => ({ findings: judgements.map((one) => entryFor(crd, user, one, occasion)) }));
  }

  return {
    observe({ request, outcome, verdicts }) {
      if (request.dryRun) return;
      const user = request.userInfo?.username || UNKNOWN_USER;
      const hasPassed = outcome !== 'denied';
      for (const verdict of withoutPreviews(verdicts)) {
        const judgements = hasPassed
          ? letThrough(verdict)
          : verdict.judgements.filter((one) => one.action === 'deny' || wouldDeny(one));
        const settled = judgements.filter(
          (judgement) => !isUnfinished(judgement) || judgement.waiver?.by === 'token',
        );
        record(verdict.crd.metadata.name, user, settled, { hasPassed, snapshot: verdict.snapshot });
      }
    },
    onAnnouncement({ reason, identity, pause, verdict, user, hasEnded = false }) {
      if (pause) recorder.add(`${reason} ${identity}`, () => ({ pause, hasEnded }));
      if (!verdict) return;
      const { crd, judgements, snapshot } = verdict;
      record(crd.metadata.name, user ?? UNKNOWN_USER, judgements.filter(wouldDeny), {
        hasPassed: true,
        snapshot,
      });
      record(
        crd.metadata.name,
        user ?? UNKNOWN_USER,
        judgements.filter(({ waiver }) => !waiver),
        { isReport: true, hasEnded, snapshot },
      );
    },
    stop: () => recorder.stop(),
  };
}

/** The findings of an allowed change that were waived, or else those for which its snapshot was taken. */
function letThrough({ judgements, examined = [], snapshot }: Verdict): Judgement[] {
  const picked = judgements.filter(
    ({ waiver, evidence }) => waiver || (snapshot && (evidence?.affected || evidence?.blind)),
  );
  const [first] = examined;
  // A deletion that finds no objects left has no judgement, and yet its snapshot holds those that went before it.
  return picked.length === 0 && snapshot && first ? [{ ...first, action: 'warn' }] : picked;
}
