import { KubeError } from '../../../kube/errors.ts';
import { StateError } from '../../../cluster/state.ts';
import { NoRoom, NotListed, SnapshotError } from '../types.ts';
import type { Failure } from './subject.ts';

// The API server's messages can quote an object, as a conversion webhook's do, so they are only classified.

export const TIME_RAN_OUT: Failure = {
  cause: 'timeout',
  reason: 'time ran out before all objects were saved',
};

export function notListed(error: unknown): SnapshotError {
  if (error instanceof SnapshotError) return error;
  return new NotListed(`the objects could not be listed (${classify(error)})`);
}

export function failureOf(error: unknown): Failure {
  if (error instanceof NoRoom) return { cause: 'no-room', reason: error.message };
  if (error instanceof NotListed) return { cause: 'list', reason: error.message };
  if (error instanceof SnapshotError || error instanceof StateError) {
    return { cause: 'storage', reason: error.message };
  }
  return { cause: 'storage', reason: `the guard could not write to its namespace (${classify(error)})` };
}

export function notWatched(error: unknown): Failure {
  return { cause: 'watch', reason: `the objects could not be watched (${classify(error)})` };
}

function classify(error: unknown): string {
  if (!(error instanceof KubeError)) {
    return (error as Error).name === 'AbortError'
      ? 'it was given up'
      : `an internal ${(error as Error).name}`;
  }
  if (error.message.includes('exceeded quota')) return 'a ResourceQuota is used up';
  if (error.message.includes('conversion webhook')) return 'the conversion webhook does not work';
  if ([401, 403].includes(error.status)) return 'no permission';
  return error.status === 0 ? 'no answer from the API server' : `status ${error.status}`;
}
