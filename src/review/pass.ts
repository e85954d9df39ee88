import { objectName } from '../crd/objects.ts';
import type { Crd, KubeObject } from '../crd/types.ts';
import type { Probe } from '../rules/types.ts';
import { Affected, NAMED_OBJECTS } from './affected.ts';
import { createInspector, type Inspector, internalFailure, type Outcomes } from './inspector.ts';
import {
  type Blindness,
  CouldNotLook,
  type ObjectSource,
  type PassPlan,
  type PassResult,
} from './objects.ts';
import { createProbeTools } from './probe-tools.ts';

export const TIME_RAN_OUT: Blindness = { kind: 'timeout', reason: 'time ran out' };

/** For a pass that follows writes: a megabyte or two of names. */
const REMEMBERED_OBJECTS = 10_000;
/** Writes are far slower than a list, so only a pass that has stalled gets near this. */
const MAX_WRITTEN_AHEAD = 100_000;

/** Runs some probes on every object of one version, and then on each write that it is shown. */
export class Pass {
  /** Up to when the result is true. */
  resourceVersion: string | undefined;
  /** Why the list ended before it was through. */
  blind: Blindness | undefined;
  readonly metadataOnly: boolean;
  private readonly crd: Crd;
  private readonly probes: Probe[];
  private readonly affected: Affected;
  private inspector: Promise<Inspector> | undefined;
  private listed = 0;
  private total: number | undefined;
  /** Objects created since the list began, less those deleted. */
  private growth = 0;
  /** The list is in the order of names. */
  private lastListed = '';
  private isListing = true;
  /** A pass that stopped early cannot tell what a write changes. */
  private isOutdated = false;
  /** Objects that were written before the list reached them, so that it has an older state of them. */
  private readonly writtenAhead = new Set<string>();

  constructor(
    private readonly plan: PassPlan,
    private readonly source: ObjectSource,
    private readonly signal: AbortSignal | undefined,
  ) {
    ({ crd: this.crd, probes: this.probes } = plan);
    this.metadataOnly = this.probes.every((probe) => probe.version === undefined);
    const room = source.allObjects ? Infinity : source.evidence ? REMEMBERED_OBJECTS : 0;
    this.affected = new Affected(this.probes, room);
  }

  /** It never throws: a failure becomes part of the result. */
  async list(onPage?: (isLast: boolean) => void): Promise<void> {
    const { metadataOnly, signal, source } = this;
    const firstFewMayDo = !source.allObjects && this.probes.every((probe) => probe.stopsEarly);
    const query = { version: this.plan.version, metadataOnly, firstFewMayDo, signal };
    try {
      for await (const page of source.pages(this.crd, query)) {
        const { remaining } = page;
        this.resourceVersion ||= page.resourceVersion;
        this.total = remaining === undefined ? undefined : this.listed + page.items.length + remaining;
        await this.read(page.items);
        // Many passes may be waiting for their next page.
        page.items = [];
        const isSettled = firstFewMayDo && this.affected.affectsAll();
        onPage?.(isSettled || remaining === 0);
        if (isSettled) break;
      }
    } catch (error) {
      this.blind = blindnessOf(error, signal);
    }
    this.isListing = false;
    this.writtenAhead.clear();
  }

  /** Takes the place of `list`. */
  restore({ checked, total, resourceVersion, probes }: PassResult): void {
    Object.assign(this, { listed: checked, total, resourceVersion, isListing: false });
    this.affected.restore(probes);
  }

  /** Takes in a write that was made since the list began. */
  async apply(type: 'ADDED' | 'MODIFIED' | 'DELETED', object: KubeObject): Promise<void> {
    const outcomes = type === 'DELETED' ? undefined : await this.inspect(object);
    this.isOutdated = !this.isListing && this.listed !== this.total;
    const name = objectName(object);
    const isAhead = this.isListing && name > this.lastListed && !this.writtenAhead.has(name);
    if (isAhead && this.writtenAhead.add(name).size > MAX_WRITTEN_AHEAD)
      throw new CouldNotLook('timeout', 'they are written faster than they can be read');
    this.affected.remove(name, outcomes);
    if (outcomes) this.affected.add(object, outcomes, isAhead || type === 'ADDED');
    if (type !== 'MODIFIED') this.growth += type === 'ADDED' ? 1 : -1;
  }

  /** Whether only a new list can tell if any object is still affected. */
  hasLostTrack(): boolean {
    return this.isOutdated || this.affected.hasLostTrack();
  }

  result(named = this.source.allObjects ? Infinity : NAMED_OBJECTS): PassResult {
    const { listed, total, growth, resourceVersion, blind } = this;
    const isWhole = !this.isListing && listed === total;
    return {
      checked: isWhole ? listed + growth : listed,
      total: total === undefined ? undefined : total + growth,
      resourceVersion,
      blind,
      probes: this.affected.results(named),
    };
  }

  private async read(objects: KubeObject[]): Promise<void> {
    for (const object of objects) {
      const outcomes = await this.inspect(object);
      this.lastListed = objectName(object);
      const isOld = this.writtenAhead.size > 0 && this.writtenAhead.delete(this.lastListed);
      if (!isOld) this.affected.add(object, outcomes, true);
      this.listed++;
    }
  }

  private async inspect(object: KubeObject): Promise<Outcomes> {
    const { probes, affected, signal } = this;
    this.inspector ??= createInspector(probes, createProbeTools(this.source), affected.markUnusable, signal);
    return (await this.inspector)(object);
  }
}

function blindnessOf(error: unknown, signal: AbortSignal | undefined): Blindness {
  if (signal?.aborted) return TIME_RAN_OUT;
  return error instanceof CouldNotLook ? { kind: error.kind, reason: error.message } : internalFailure(error);
}
