import type { Cluster } from '../../cluster/cluster.ts';
import { StateDocument } from '../../cluster/state.ts';
import { Batch } from '../../util/batch.ts';
import { own } from '../../util/json.ts';
import { AFTERCARE, type AftercareState, isOpen, type Problem, type Seen } from './problems.ts';

/** What happened to a CRD while no replica was running. */
export interface Missed {
  name: string;
  uid: string;
  /** The generation that it has now, or none if it was deleted. */
  generation?: number;
}

/** Opens a problem, or closes it when there is none. */
export interface Edit extends Pick<Problem, 'crd' | 'kind'> {
  problem: Problem | undefined;
  /** Called with the problem that was opened or closed, unless another replica got there first. */
  onDone: (problem: Problem) => void;
}

const GAP_MS = 1000;
/** Each problem takes some 600 bytes, and a broken webhook can serve a thousand CRDs. */
const MAX_PROBLEMS = 4000;

/** What this replica has seen of the CRDs, kept in step with the state that all replicas share. */
export class SeenCrds {
  /** As last read or written. */
  problems: Problem[] = [];
  private readonly seen = new Map<string, Seen>();
  /** Uids whose deletion this replica has seen and not yet written. */
  private readonly deleted = new Set<string>();
  private readonly document: StateDocument<AftercareState>;
  private readonly batch: Batch<Edit | undefined>;
  private hasBegun = false;

  constructor(
    cluster: Cluster,
    private readonly onError: (error: unknown) => void,
  ) {
    this.document = new StateDocument(cluster.client, cluster.namespace, AFTERCARE);
    this.batch = new Batch({
      gapMs: GAP_MS,
      capacity: 2 * MAX_PROBLEMS,
      onError,
      write: (records) =>
        this.write([...records.values()].sort((a, b) => a.last - b.last).flatMap(({ value }) => value ?? [])),
    });
  }

  /** Tells whether this is a change of a CRD that was seen before. */
  see(name: string, uid: string, generation: number): boolean {
    const [knownUid, known, checked = generation] = this.seen.get(name) ?? [];
    if (knownUid === uid && known === generation) return false;
    this.seen.set(name, [uid, generation, knownUid === uid ? Math.min(checked, generation - 1) : generation]);
    this.save();
    return knownUid === uid;
  }

  seeDeleted(name: string, uid: string): void {
    if (this.seen.get(name)?.[0] === uid) this.seen.delete(name);
    this.deleted.add(uid);
    this.save();
  }

  markChecked(name: string, generation: number): void {
    const seen = this.seen.get(name);
    if (!seen || seen[2] >= generation) return;
    this.seen.set(name, [seen[0], seen[1], generation]);
    this.save();
  }

  edit(edit: Edit): void {
    this.batch.add(`${edit.crd} ${edit.kind} ${edit.problem?.message}`, () => edit);
  }

  /** The generation of each CRD now, by uid. */
  generations(): Map<string, number> {
    return new Map([...this.seen.values()].map(([uid, generation]) => [uid, generation]));
  }

  /** Whether the shared state lacks a change that the CRDs had at this replica's start. */
  async isBehind(atStart: Map<string, number>): Promise<boolean> {
    // Damage is reported and mended by the write that follows.
    const stored = await this.document.read().catch(() => undefined);
    return stored !== undefined && this.missedIn(stored, atStart).length > 0;
  }

  /**
   * Compares the CRDs as they were at this replica's start with what earlier replicas saw. It is one write, so of
   * replicas that start together only one is told what was missed. `unchecked` names the CRDs that still need a look.
   */
  async begin(atStart: Map<string, number>): Promise<{ missed: Missed[]; unchecked: string[] }> {
    let missed: Missed[] = [];
    const state = await this.document.update((stored) => {
      missed = this.missedIn(stored, atStart);
      for (const [name, [uid, , checked]] of Object.entries(stored.crds)) {
        const seen = this.seen.get(name);
        if (seen?.[0] === uid) seen[2] = Math.min(seen[2], checked);
      }
      const gone = new Set(missed.flatMap(({ uid, generation }) => (generation === undefined ? uid : [])));
      return this.merge(stored, new Set([...gone, ...this.deleted]));
    }, this.onError);
    this.problems = state.problems;
    this.hasBegun = true;
    this.save();
    const behind = Object.entries(state.crds).filter(([, [, generation, checked]]) => checked < generation);
    return { missed, unchecked: [...behind.map(([name]) => name), ...state.problems.map(({ crd }) => crd)] };
  }

  stop(): Promise<void> {
    return this.batch.stop();
  }

  private missedIn({ crds }: AftercareState, atStart: Map<string, number>): Missed[] {
    return Object.entries(crds).flatMap(([name, [uid, generation]]): Missed[] => {
      const now = atStart.get(uid);
      if (now !== undefined) return now > generation ? [{ name, uid, generation: now }] : [];
      return this.seen.get(name)?.[0] === uid || this.deleted.has(uid) ? [] : [{ name, uid }];
    });
  }

  private save(): void {
    if (this.hasBegun) this.batch.add('', () => undefined);
  }

  private async write(edits: Edit[]): Promise<void> {
    const deleted = new Set(this.deleted);
    let done: [Edit, Problem][] = [];
    const state = await this.document.update((stored) => {
      const problems = new Map(stored.problems.filter(isOpen).map((one) => [`${one.crd} ${one.kind}`, one]));
      done = [];
      for (const edit of edits) {
        const key = `${edit.crd} ${edit.kind}`;
        const [was, is] = [problems.get(key), edit.problem];
        if (is) problems.set(key, { ...is, since: was?.since ?? is.since });
        else problems.delete(key);
        const flipped = was ? !is && was : is;
        if (flipped) done.push([edit, flipped]);
      }
      const { crds } = this.hasBegun ? this.merge(stored, deleted) : stored;
      return { crds, problems: [...problems.values()].slice(0, MAX_PROBLEMS) };
    }, this.onError);
    this.problems = state.problems;
    if (this.hasBegun) for (const uid of deleted) this.deleted.delete(uid);
    for (const [{ onDone }, problem] of done) onDone(problem);
  }

  /** Another replica may be ahead of this one, so nothing goes back. */
  private merge(stored: AftercareState, deleted: Set<string>): AftercareState {
    const crds = new Map(Object.entries(stored.crds).filter(([, [uid]]) => !deleted.has(uid)));
    for (const [name, seen] of this.seen) {
      const other = own(stored.crds, name);
      crds.set(
        name,
        other?.[0] === seen[0]
          ? [seen[0], Math.max(seen[1], other[1]), Math.max(seen[2], other[2])]
          : [...seen],
      );
    }
    return { ...stored, crds: Object.fromEntries(crds) };
  }
}
