import { retry } from '../util/retry.ts';
import { hasStatus } from './errors.ts';

const MAX_CONFLICTS = 20;
const DELAY_STEP_MS = 20;

/** Runs a read and a conditional write again while someone else writes first. */
export function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  return retry(attempt, (error, failures) =>
    // Random, so that two replicas do not meet again.
    hasStatus(error, 409) && failures < MAX_CONFLICTS ? Math.random() * DELAY_STEP_MS * failures : undefined,
  );
}
