import type { SnapshotMessage } from '../../rules/messages/snapshots.ts';
import type { Wording } from './wording.ts';

export const SNAPSHOT_WORDING: Wording<SnapshotMessage> = {
  'not-saved': ({ cause }) => `the objects could not be saved: ${cause}`,
};
