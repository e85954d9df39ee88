import type { Crd, KubeObject } from '../../../crd/types.ts';
import { Pacer } from '../../../util/pacer.ts';
import { Collector, type Surroundings } from './collector.ts';
import type { UpdateTests } from './harm.ts';
import { revisionOf, type Write } from './writes.ts';

/** The objects that an update harms. */
export class UpdateCollector extends Collector {
  /** By uid, those that raced the change with a value that it prunes. */
  private readonly losing = new Set<string | undefined>();

  constructor(
    crd: Crd,
    around: Surroundings,
    private readonly tests: UpdateTests,
  ) {
    super(crd, around);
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
    for await (const objects of this.listNow()) {
      const harmed: KubeObject[] = [];
      for (const object of objects) {
        if (this.isNewer(object, known) && this.tests.isHarmed(object)) harmed.push(object);
        if (pacer.isDue()) await pacer.rest();
      }
      yield harmed;
    }
    if (earliest !== undefined && this.tests.race) await this.watch(this.upTo);
  }
}
