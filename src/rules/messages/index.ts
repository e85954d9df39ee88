import type { CrdMessage } from './crd.ts';
import type { DeletionMessage } from './deletion.ts';
import type { HelmMessage } from './helm.ts';
import type { MigrationMessage } from './migration.ts';
import type { SchemaMessage } from './schema.ts';
import type { SnapshotMessage } from './snapshots.ts';

/**
 * What a finding says or advises, as data: a stable key beside its parameters. `report/wording/` has the words.
 * Tokens hash messages and the history stores them, so a key keeps its meaning. Parameters may quote a CRD, never
 * an object.
 */
export type Message =
  SchemaMessage | CrdMessage | DeletionMessage | HelmMessage | MigrationMessage | SnapshotMessage;

/** What a probe looks for, which leads into its count: "set in" 2 of 140 objects. */
export type Harm =
  | 'set'
  | 'present'
  | 'null'
  | 'missing'
  | 'wrong-type'
  | 'rejected'
  | 'violated'
  | 'named'
  | 'unproven'
  | 'old-default'
  | 'has-status'
  | 'shared'
  | 'written-through'
  | 'listed'
  | 'deleted-too'
  | 'would-go'
  | 'exists'
  | 'kept'
  | 'terminating'
  | 'maybe-stored';
