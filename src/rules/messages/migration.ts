import type { Mark, Retirement } from '../../crd/storage-record.ts';
import type { LossMessage } from './schema.ts';

/** A request by which `migrate` tries a conversion webhook on each object. */
export type ConversionTrial = 'dry-run' | 'cached-read';

export type MigrationMessage =
  | { key: 'stored-version-dropped' }
  | { key: 'trim-unproven' }
  | { key: 'drop-unproven' }
  | { key: 'advise-migrate-late'; crd: string; version: string; mark: Mark }
  | { key: 'still-stored' }
  | { key: 'apply-will-fail' }
  | { key: 'applier-locked-out' }
  | { key: 'apply-fails'; versions: string[] }
  | { key: 'apply-fails-once-dropped' }
  | { key: 'lost-in-rewrite'; loss: LossMessage; through: string }
  | { key: 'lost-in-conversion'; trial: ConversionTrial; affected: number; objects: string[] }
  | { key: 'conversion-unserved' }
  | { key: 'conversion-untried'; reason: string; objects: string[] }
  | { key: 'hidden-erased' }
  | { key: 'advise-serve-to-check'; version: string }
  | { key: 'advise-allow-trial'; version: string }
  | { key: 'advise-declare-hidden' }
  | { key: 'advise-unserve-and-repair'; crd: string; version: string }
  | { key: 'unlistable-after-change'; versions: string[]; reason: string }
  | { key: 'listable-again' }
  | { key: 'changed-unjudged' }
  | { key: 'deleted-unjudged' }
  | { key: 'hidden-unjudged'; paths: string[]; affected: number }
  | { key: 'advise-mend-conversion'; service?: string }
  | { key: 'advise-put-version-back'; crd: string }
  | { key: 'advise-restore-deleted'; crd: string }
  | { key: 'advise-scan'; crd: string }
  | { key: 'advise-migrate'; crd: string }
  | { key: 'advise-migrate-before-drop'; crd: string }
  | {
      key: 'advise-migrate-to-prove';
      crd: string;
      version: string;
      cause: Retirement['cause'];
      mark: Mark;
    }
  | { key: 'advise-repair'; crd: string }
  | { key: 'advise-same-fields'; source: string; target: string; isSourceServed: boolean }
  | { key: 'advise-conversion'; trial: ConversionTrial; version: string };
