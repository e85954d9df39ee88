export type SnapshotMessage =
  | { key: 'not-saved'; reason: string }
  | { key: 'still-saving'; listed: number }
  /** Never shown. The token that goes without a snapshot stands for it. */
  | { key: 'no-copy' }
  | { key: 'advise-retry-save' }
  | { key: 'raced'; objects: number };
