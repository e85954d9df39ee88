import { createHash } from 'node:crypto';
import { sighting } from './record.ts';
import { wouldDeny } from '../../review/verdict.ts';
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { historyRecorder } from '../../server/recorders.ts';

/** Keeps what was denied, or would have been, for `crd-guard history`. */
export function history(context: GuardContext): Feature {
  if (!context.cluster) return {};
  const recorder = historyRecorder(context.cluster, context);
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
        recorder.add(key, () => ({ findings: blocking.map((one) => sighting(name, user, one)) }));
      }
    },
    stop: () => recorder.stop(),
  };
}
