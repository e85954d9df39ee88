import type { Harm, Message } from '../../rules/messages/index.ts';
import { own } from '../../util/json.ts';
import { CRD_WORDING } from './crd.ts';
import { DELETION_WORDING } from './deletion.ts';
import { HELM_WORDING } from './helm.ts';
import { MIGRATION_WORDING } from './migration.ts';
import { SCHEMA_WORDING } from './schema.ts';
import { SNAPSHOT_WORDING } from './snapshots.ts';
import type { Wording } from './wording.ts';

const WORDING: Wording<Message> = {
  ...SCHEMA_WORDING,
  ...CRD_WORDING,
  ...DELETION_WORDING,
  ...HELM_WORDING,
  ...MIGRATION_WORDING,
  ...SNAPSHOT_WORDING,
};

/** A message in English. One that a later release stored may have a key that this one lacks, and is shown by it. */
export function word(message: Message): string {
  return own(WORDING, message.key)?.(message as never, word) ?? message.key;
}

/** What comes before a count of objects. */
export const HARM_WORDING: Record<Harm, string> = {
  set: 'set in',
  present: 'present in',
  null: 'null in',
  missing: 'missing in',
  'wrong-type': 'breaks',
  rejected: 'rejects',
  violated: 'violated by',
  named: 'named by',
  unproven: 'no proof of a rewrite for',
  'old-default': 'the old default is read from',
  'has-status': 'status is set in',
  shared: 'shared by several managers in',
  'written-through': 'used to write',
  listed: 'listed',
  'deleted-too': 'so would',
  'would-go': 'with it go',
  exists: 'the CRD has',
  kept: 'it has',
  terminating: 'it has',
  'maybe-stored': 'it may hold',
};
