export type SnapshotMessage = { key: 'not-saved'; cause: string };
