import type { Cluster } from '../../cluster/cluster.ts';
import type { Crd } from '../../crd/types.ts';
import { convertsByWebhook } from '../../crd/versions.ts';
import { crdPath } from '../../kube/paths.ts';
import type { Finding } from '../../rules/types.ts';
import { backoff, rest } from '../../util/retry.ts';
import { Turns } from '../../util/turns.ts';
import { findHidden, findUnlistable } from './examine.ts';
import type { SeenCrds, Missed } from './ledger.ts';
import { isOpen } from './problems.ts';
import type { Reporter } from './reporter.ts';

/** The API server serves a change a moment after storing it. This also keeps the look out of an upgrade's way. */
const FIRST_LOOK_MS = 2000;
const NEXT_LOOK_MS = 5000;
/** Time for a conversion webhook's pods to start. With one more look, the report still comes within a minute. */
const WEBHOOK_START_MS = 30_000;
/** A problem that lasts must not keep the API server busy. */
const REST_PER_LOOK_TIME = 3;
const SLOWEST_LOOK_MS = 60_000;
const MAX_BLIND_LOOKS = 10;
const LOOKS_AT_ONCE = 4;
/** A look that hangs lets the next begin. */
const TURN_MS = 1000;

/** The look at one CRD, which goes on until nothing is wrong with it. */
interface RunningCheck {
  uid?: string;
  /** Ended by a further change, which deserves a look of its own. */
  changed: AbortController;
  missed?: Missed;
  failingSince?: number;
  reported?: string;
}

/** Lists each CRD after a change, reports what is wrong, and clears it when it is mended. */
export class Checks {
  private readonly running = new Map<string, RunningCheck>();
  private readonly turns = new Turns(LOOKS_AT_ONCE, TURN_MS);

  constructor(
    private readonly cluster: Cluster,
    private readonly ledger: SeenCrds,
    private readonly reporter: Reporter,
  ) {}

  countUnlistable(): number {
    return [...this.running.values()].filter(({ reported }) => reported).length;
  }

  start(name: string, missed?: Missed): void {
    const running = this.running.get(name);
    const check = running ?? { changed: new AbortController() };
    check.missed ??= missed;
    if (running) return running.changed.abort();
    this.running.set(name, check);
    void this.loop(name, check);
  }

  has(name: string): boolean {
    return this.running.has(name);
  }

  private async loop(name: string, check: RunningCheck): Promise<void> {
    const { stopping } = this.cluster;
    let blindLooks = 0;
    for (let isFresh = true; !stopping.aborted; isFresh = check.changed.signal.aborted) {
      check.changed = new AbortController();
      if (isFresh) await rest(FIRST_LOOK_MS, stopping);
      const delayMs = await this.look(name, check).catch(() => {
        // A guard that may not list the objects can still tell of the change.
        if (check.missed && !stopping.aborted) this.reporter.missed(check.missed, undefined);
        check.missed = undefined;
        const goesOn = ++blindLooks < MAX_BLIND_LOOKS || check.reported;
        return goesOn ? backoff(blindLooks, NEXT_LOOK_MS, SLOWEST_LOOK_MS) : undefined;
      });
      if (delayMs === undefined && !check.changed.signal.aborted) break;
      await rest(delayMs ?? 0, AbortSignal.any([stopping, check.changed.signal]));
    }
    this.running.delete(name);
  }

  /** Gives the time until the next look, or nothing when none is needed. */
  private async look(name: string, check: RunningCheck): Promise<number | undefined> {
    const { client, objects, stopping: signal } = this.cluster;
    const endTurn = await this.turns.take(signal);
    try {
      const startedAt = Date.now();
      const crd = await client.find<Crd>(crdPath(name), { signal });
      check.uid = crd?.metadata.uid ?? check.uid;
      // Another replica saw this CRD made before this one did.
      if (crd && check.missed?.uid === check.uid && !check.missed?.generation) check.missed = undefined;
      const found = crd && (await findUnlistable(crd, objects, signal));
      const unlistable = found && this.reporter.isWanted(name, found) ? found : undefined;
      const isHiding = await this.lookForHidden(name, unlistable ? undefined : crd, check);
      if (crd && unlistable) {
        this.fail(crd, check, unlistable, startedAt);
        return Math.max(NEXT_LOOK_MS, check.reported ? REST_PER_LOOK_TIME * (Date.now() - startedAt) : 0);
      }
      if (check.reported || this.hasProblem(name, 'unlistable'))
        this.reporter.listable({ name, uid: check.uid });
      Object.assign(check, { failingSince: undefined, reported: undefined });
      if (crd) this.ledger.markChecked(name, crd.metadata.generation ?? 0);
      return isHiding ? SLOWEST_LOOK_MS : undefined;
    } finally {
      endTurn();
    }
  }

  /** A failure must last, since one list may fail for any reason. */
  private fail(crd: Crd, check: RunningCheck, finding: Finding, startedAt: number): void {
    const { name, uid } = crd.metadata;
    const failingMs = startedAt - (check.failingSince ??= startedAt);
    const isLasting = failingMs >= (convertsByWebhook(crd) ? WEBHOOK_START_MS : 1);
    const text = JSON.stringify(finding.message);
    if (check.reported === text || !(isLasting || this.hasProblem(name, 'unlistable'))) return;
    check.reported = text;
    this.reporter.unlistable({ name, uid }, finding);
  }

  /** Tells of a change that was missed, and whether it still hides values. `crd` is missing if it cannot be listed. */
  private async lookForHidden(name: string, crd: Crd | undefined, check: RunningCheck): Promise<boolean> {
    const { missed } = check;
    if (!missed && !this.hasProblem(name, 'unjudged')) return false;
    const found = crd && (await findHidden(crd, this.cluster.objects, this.cluster.stopping));
    const hidden = found && this.reporter.isWanted(name, found) ? found : undefined;
    check.missed = undefined;
    if (missed) this.reporter.missed(missed, hidden);
    else if (crd && !hidden) this.reporter.close({ name }, 'unjudged');
    return hidden !== undefined;
  }

  private hasProblem(name: string, kind: string): boolean {
    return this.ledger.problems.some((one) => one.crd === name && one.kind === kind && isOpen(one));
  }
}
