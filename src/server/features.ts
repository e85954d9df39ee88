import type { Feature, GuardContext } from '../admission/feature.ts';
import { aftercare } from '../features/aftercare/feature.ts';
import { finishedVerdicts } from '../features/evidence/feature.ts';
import { history } from '../features/history/feature.ts';
import { migrationProof } from '../features/migration/feature.ts';
import { decisionLog } from '../features/observing/decision-log.ts';
import { events } from '../features/observing/events.ts';
import { metrics } from '../features/observing/metrics.ts';
import { pause } from '../features/pause/feature.ts';
import { releaseGate } from '../features/release-gate/feature.ts';
import { schemaHistory } from '../features/schema-history/feature.ts';
import { snapshots } from '../features/snapshots/feature.ts';
import { answerPings } from '../features/status/feature.ts';
import type { ServeSettings } from './settings.ts';

/** Each kind of hook runs in this order. */
export const FEATURES: ((context: GuardContext, settings: ServeSettings) => Feature)[] = [
  decisionLog,
  metrics,
  migrationProof,
  aftercare,
  schemaHistory,
  finishedVerdicts,
  snapshots,
  releaseGate,
  pause,
  events,
  history,
  answerPings,
];
