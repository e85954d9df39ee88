import manifest from '../../../package.json' with { type: 'json' };
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { answerText, PING_ANNOTATION } from './ping.ts';

/** Answers the dry run by which `crd-guard status` asks whether a guard is at work. */
export function answerPings({ mode }: GuardContext): Feature {
  const notes = [answerText({ version: manifest.version, mode })];
  return {
    beforeReply({ request, change, verdicts }) {
      if (!request.dryRun || !change?.after?.metadata.annotations?.[PING_ANNOTATION]) return undefined;
      return Promise.resolve(verdicts.map((verdict) => ({ ...verdict, notes })));
    },
  };
}
