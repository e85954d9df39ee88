import type { Crd, KubeObject } from '../../../crd/types.ts';
import { listPages } from '../../../kube/list.ts';
import { Pacer } from '../../../util/pacer.ts';
import { versionsToRead } from '../read-objects.ts';
import { Collector, type Hints, type Surroundings } from './collector.ts';
import type { UpdateTests } from './harm.ts';
import { revisionOf, type Write } from './writes.ts';

/** The objects that an update harms. */
export class UpdateCollector extends Collector {
  /** By uid, those that raced the change with a value that it prunes. */
  private readonly losing = new Set<string | undefined>();

  constructor(
    crd: Crd,
    around: Surroundings,
    hints: Hints,
    private readonly tests: UpdateTests,
  ) {
    super(crd, around, hints);
  }

  pick({ type, object }: Write): KubeObject | undefined {
    const { isHarmed, race } = this.tests;
    if (type === 'DELETED') return undefined;
    if (revisionOf(object) <= this.startedAt) return isHarmed(object) ? object : undefined;
    if (race?.losesValues(object)) this.losing.add(object.metadata.uid);
    else if (!race?.isBroken(object) || this.losing.has(object.metadata.uid)) return undefined;
    return object;
  }

  protected async *collectAfresh(known: bigint, earliest: bigint | undefined): AsyncGenerator<KubeObject[]> {
    const pacer = new Pacer(this.around.signal);
    const isWatched = earliest !== undefined && this.tests.race !== undefined;
    const isAtOnce = this.hints.mayBeOvertaken && isWatched && versionsToRead(this.crd).length === 1;
    for await (const objects of isAtOnce ? this.listAtOnce() : this.listNow()) {
      const harmed: KubeObject[] = [];
      for (const object of objects) {
        if (this.isNewer(object, known) && this.tests.isHarmed(object)) harmed.push(object);
        if (pacer.isDue()) await pacer.rest();
      }
      yield harmed;
    }
    if (isWatched && !isAtOnce) await this.watch(this.upTo);
  }

  /** The watch comes first here, since it too must be open before the change. */
  private async *listAtOnce(): AsyncGenerator<KubeObject[]> {
    const { client, clock, signal } = this.around;
    this.upTo = this.startedAt = await clock.now(signal);
    await this.watch(this.upTo);
    this.askedForAllAt = Date.now();
    for await (const { items } of listPages(client, this.path, { atOnce: true, exact: true, signal })) {
      this.listed += items.length;
      yield items;
    }
  }
}
