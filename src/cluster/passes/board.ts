import { randomUUID } from 'node:crypto';
import { Reconciler } from '../../kube/reconciler.ts';
import type { PassResult } from '../../review/objects.ts';
import { isObject } from '../../util/json.ts';
import type { Cluster } from '../cluster.ts';
import { followState } from '../follow-state.ts';
import { StateDocument, type StateFormat } from '../state.ts';

/** What a replica tells the others of one pass. */
export interface Posting {
  key: string;
  /** Stands for the list, and so stays the same when another replica takes the result over. */
  id: string;
  /** While the list goes on, it is blind with a time to retry. */
  result: PassResult;
}

interface Replica {
  id: string;
  time: number;
  postings: Posting[];
}

const EVIDENCE: StateFormat<Replica[]> = {
  name: 'crd-guard-evidence',
  version: 1,
  empty: () => [],
  isValid: (value): value is Replica[] => Array.isArray(value) && value.every(isReplica),
};

/** A replica writes this often while a list goes on, and is taken for gone after a few misses. */
const BEAT_MS = 2000;
const LISTING_LIFE_MS = 10_000;
/** A result stays of use for as long as the API server can replay the writes since, which is 75 s or more. */
const REFRESH_MS = 30_000;
const RESULT_LIFE_MS = 120_000;
/** Together well within a ConfigMap's 1 MiB. */
const MAX_REPLICAS = 5;
const MAX_REPLICA_BYTES = 150_000;

/**
 * Where replicas tell each other of their long passes, so that a retry, or the request that follows the release
 * gate, gets the same answer from any of them. It only saves work: without it each replica lists for itself.
 */
export class Board {
  private readonly id = randomUUID();
  private readonly writer: Reconciler;
  private others: Replica[] = [];
  private written = { summary: '', at: 0 };

  constructor(
    cluster: Cluster,
    private readonly mine: () => Posting[],
    private readonly onError: (error: unknown) => void,
  ) {
    const document = new StateDocument(cluster.client, cluster.namespace, EVIDENCE);
    const read = async (signal: AbortSignal): Promise<void> => {
      this.others = (await document.read(signal)).filter(({ id }) => id !== this.id);
    };
    void followState(cluster, EVIDENCE.name, read, onError);
    this.writer = new Reconciler(cluster, 'share evidence with other replicas', () => this.write(document));
    void this.writer.start(BEAT_MS);
  }

  /** Another replica's pass, a finished one if there is one. */
  find(key: string, except: ReadonlySet<string>): Posting | undefined {
    const found = this.others.flatMap(({ time, postings }) =>
      postings.filter((one) => one.key === key && !except.has(one.id) && isFresh(time, one.result)),
    );
    return found.find(({ result }) => !result.blind) ?? found[0];
  }

  /** Writes now what would otherwise wait for the next beat. */
  update(): void {
    this.writer.wake();
  }

  private async write(document: StateDocument<Replica[]>): Promise<void> {
    let room = MAX_REPLICA_BYTES;
    const postings = this.mine().filter((posting) => {
      const bytes = Buffer.byteLength(JSON.stringify(posting));
      return bytes <= room && (room -= bytes) >= 0;
    });
    const time = Date.now();
    const summary = postings
      .map(({ id, result }) => `${id} ${result.blind ? time : ''}`)
      .sort()
      .join();
    if (summary === this.written.summary && (!summary || time - this.written.at < REFRESH_MS)) return;
    await document.update((replicas) => {
      const others = replicas.filter((one) => one.id !== this.id && isFresh(one.time));
      return (summary ? [{ id: this.id, time, postings }, ...others] : others).slice(0, MAX_REPLICAS);
    }, this.onError);
    this.written = { summary, at: time };
  }
}

function isFresh(time: number, result?: PassResult): boolean {
  return Math.abs(Date.now() - time) < (result?.blind ? LISTING_LIFE_MS : RESULT_LIFE_MS);
}

function isReplica(value: unknown): boolean {
  const isProbe = (probe: unknown): boolean =>
    Array.isArray(probe) &&
    isObject(probe[1]) &&
    typeof probe[1]['affected'] === 'number' &&
    Array.isArray(probe[1]['objects']);
  const isPosting = (posting: unknown): boolean => {
    const { checked, probes } = isObject(posting) && isObject(posting['result']) ? posting['result'] : {};
    return typeof checked === 'number' && Array.isArray(probes) && probes.every(isProbe);
  };
  return isObject(value) && Array.isArray(value['postings']) && value['postings'].every(isPosting);
}
