import { StateDocument, type StateFormat } from '../../../cluster/state.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { isObject } from '../../../util/json.ts';
import type { Origin } from '../types.ts';

export interface Limits {
  retentionMs: number;
  maxBytes: number;
}

export const DEFAULT_LIMITS: Limits = { retentionMs: 7 * 86_400_000, maxBytes: 128 * 2 ** 20 };

export interface SegmentRecord {
  /** Both are raised before a part is written, so that a writer that dies leaves nothing unaccounted for. */
  parts: number;
  bytes: number;
  /** When its writer was last heard of. Missing once it is sealed. */
  writingAt?: number;
}

export interface SnapshotRecord {
  origin: Origin;
  segments: Record<string, SegmentRecord>;
  /** When it was last added to. Its age counts from then. */
  usedAt: number;
  /** The change that it was saved for, by which a retry finds it. */
  key?: string;
  /** The resourceVersion up to which it lacks nothing. */
  upTo?: string;
  /** Set while the guard may still add writes that raced the change, to when it let the change through. */
  racingSince?: number;
}

export interface LedgerState {
  /** The guard's, so that the commands keep to them too. */
  limits?: Limits;
  snapshots: SnapshotRecord[];
  /** By key, when a replica last said that it is still saving for a request that it has answered. */
  saving?: Record<string, number>;
}

const FORMAT: StateFormat<LedgerState> = {
  name: 'crd-guard-snapshots',
  version: 1,
  empty: () => ({ snapshots: [] }),
  isValid: (value): value is LedgerState =>
    isObject(value) && Array.isArray(value['snapshots']) && value['snapshots'].every(isRecord),
};

function isRecord(value: unknown): boolean {
  if (!isObject(value) || !isObject(value['origin']) || !isObject(value['segments'])) return false;
  const isSegment = (segment: unknown): boolean =>
    isObject(segment) && Number.isInteger(segment['parts']) && Number.isInteger(segment['bytes']);
  return (
    typeof value['origin']['id'] === 'string' &&
    typeof value['usedAt'] === 'number' &&
    Object.values(value['segments']).every(isSegment)
  );
}

interface Waiting {
  apply: (state: LedgerState) => void;
  resolve: () => void;
  reject: (error: unknown) => void;
}

/**
 * Which snapshots take how much room. RBAC cannot limit reading to some Secrets of a namespace, so the guard reads
 * none, and knows its own from this ConfigMap. Restoring needs only the Secrets.
 */
export class Ledger {
  private readonly document: StateDocument<LedgerState>;
  private waiting: Waiting[] = [];
  private isWriting = false;

  constructor(
    client: KubeClient,
    namespace: string,
    private readonly onDamage: (error: Error) => void,
    /** Replace the stored ones at each write. */
    private readonly limits?: Limits,
  ) {
    this.document = new StateDocument(client, namespace, FORMAT);
  }

  read(signal?: AbortSignal): Promise<LedgerState> {
    return this.document.read(signal);
  }

  /** `change` edits the state in place, and may be called again. Changes that wait together share one write. */
  async update<T>(change: (state: LedgerState) => T): Promise<T> {
    let result: T | undefined;
    await new Promise<void>((resolve, reject) => {
      this.waiting.push({ apply: (state) => void (result = change(state)), resolve, reject });
      if (!this.isWriting) void this.writeAll();
    });
    return result as T;
  }

  /** Does nothing if the snapshot is gone. */
  amend(id: string, fields: Partial<SnapshotRecord>): Promise<void> {
    return this.update((state) => void Object.assign(recordOf(state, id) ?? {}, fields));
  }

  private async writeAll(): Promise<void> {
    this.isWriting = true;
    while (this.waiting.length > 0) {
      const batch = this.waiting;
      this.waiting = [];
      try {
        await this.document.update((state) => {
          state.limits = this.limits ?? state.limits;
          for (const { apply } of batch) apply(state);
          return state;
        }, this.onDamage);
        for (const { resolve } of batch) resolve();
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isWriting = false;
  }
}

export function recordOf({ snapshots }: LedgerState, id: string): SnapshotRecord | undefined {
  return snapshots.find(({ origin }) => origin.id === id);
}
