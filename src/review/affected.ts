import { objectName } from '../crd/objects.ts';
import type { KubeObject } from '../crd/types.ts';
import type { Probe } from '../rules/types.ts';
import type { OnUnusable, Outcomes } from './inspector.ts';
import type { ProbeResult } from './objects.ts';

interface Entry extends Omit<ProbeResult, 'affected' | 'objects'> {
  /** The affected objects that are remembered by name. */
  known: Set<string>;
  /** The others. A write to one of them cannot be told from a write to an unaffected object. */
  unnamed: number;
}

export const NAMED_OBJECTS = 5;
const MAX_NAMES = 20;

/** The objects that each probe of a pass affects, in bounded memory. */
export class Affected {
  /** Only for probes that have something to say. */
  private readonly entries = new Map<number, Entry>();

  /** `room` is how many objects to remember beyond each probe's first few. */
  constructor(
    private readonly probes: Probe[],
    private room: number,
  ) {}

  readonly markUnusable: OnUnusable = (probe, why) => void Object.assign(this.entryOf(probe), why);

  /** `isNew` is false for an object that may have been counted before. */
  add(object: KubeObject, outcomes: Outcomes, isNew: boolean): void {
    if (outcomes.size === 0) return;
    const name = objectName(object);
    for (const [probe, isAffected] of outcomes) {
      const entry = this.entryOf(probe);
      if (!isAffected) {
        if (isNew || entry.undecided === 0) entry.undecided++;
        continue;
      }
      const names = this.probes[probe]?.names?.(object);
      if (names) entry.names = [...new Set(names.concat(entry.names ?? []))].sort().slice(0, MAX_NAMES);
      if (entry.known.has(name) || (!isNew && entry.unnamed > 0)) continue;
      if (entry.known.size >= NAMED_OBJECTS && this.room <= 0) entry.unnamed++;
      else if (entry.known.add(name).size > NAMED_OBJECTS) this.room--;
    }
  }

  /** Takes an object out of every probe but those that still affect it. */
  remove(name: string, still?: Outcomes): void {
    for (const [probe, entry] of this.entries) {
      if (still?.get(probe) || !entry.known.delete(name)) continue;
      if (entry.known.size >= NAMED_OBJECTS) this.room++;
      if (entry.known.size === 0) entry.names = undefined;
    }
  }

  /** Whether a probe's known objects are all cured, so that only a new look can tell about the others. */
  hasLostTrack(): boolean {
    return [...this.entries.values()].some(({ known, unnamed }) => known.size === 0 && unnamed > 0);
  }

  affectsAll(): boolean {
    return this.probes.every((_, probe) => this.entries.get(probe)?.known.size);
  }

  /** By probe, for those that have something to say, each with up to `named` objects. */
  results(named: number): [number, ProbeResult][] {
    return Array.from(this.entries, ([probe, { known, unnamed, ...rest }]) => {
      const objects: string[] = [];
      for (const name of known) if (objects.push(name) >= named) break;
      return [probe, { ...rest, affected: known.size + unnamed, objects }];
    });
  }

  restore(results: [number, ProbeResult][]): void {
    for (const [probe, { affected, objects, ...rest }] of results)
      this.entries.set(probe, { ...rest, known: new Set(objects), unnamed: affected - objects.length });
  }

  private entryOf(probe: number): Entry {
    let entry = this.entries.get(probe);
    if (!entry) this.entries.set(probe, (entry = { known: new Set(), unnamed: 0, undecided: 0 }));
    return entry;
  }
}
