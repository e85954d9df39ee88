import type { SnapshotMessage } from '../../rules/messages/snapshots.ts';
import { count } from '../../util/text.ts';
import type { Wording } from './wording.ts';

export const SNAPSHOT_WORDING: Wording<SnapshotMessage> = {
  'not-saved': ({ reason }) => `the token is accepted, but no snapshot could be saved: ${reason}`,
  'still-saving': ({ listed }) =>
    `the token is accepted, and the snapshot is still being saved (${count(listed, 'object')} read so far)`,
  'no-copy': () => 'goes ahead with no snapshot',
  'advise-retry-save': () => 'The change waits for its snapshot.',
  raced: ({ objects }) => `${count(objects, 'object')} written between the check and the change`,
};
