// The places in an object whose values a schema change took away.
import { compareSchemas } from '../../../schema/compare.ts';
import { ITEMS, lineage, type Path, type PathStep } from '../../../schema/path.ts';
import type { Slot } from '../../../schema/slot.ts';
import { isObject, sameJson } from '../../../util/json.ts';

export interface LostPlace {
  steps: readonly PathStep[];
  /** Set when one value alone is lost here: a null that is no longer allowed, or a default that has changed. */
  only?: 'null' | { default: unknown };
  /** Nobody could see or set the place before this restore changed the CRD. */
  wasHidden?: boolean;
  /** The loss is a write that leaves the value out, which looks like a removal by hand. */
  isErased?: boolean;
  /** For the target of a move: missing parents are made from this depth on. */
  createsFrom?: number;
}

const stepsOf = (path: Path): PathStep[] => lineage(path).map(({ step }) => step);

export function placesLost(before: Slot, after: Slot): LostPlace[] {
  const { removed, changed } = compareSchemas(before, after);
  const places: LostPlace[] = removed.map((path) => ({ steps: stepsOf(path) }));
  for (const place of changed) {
    const [old, next] = [place.before.schema, place.after.schema];
    const steps = stepsOf(place);
    if (place.prunesAllBut) places.push({ steps: [...steps, { except: place.prunesAllBut }] });
    if (old.nullable && !next.nullable) places.push({ steps, only: 'null' });
    if (old.default != null && !sameJson(old.default, next.default))
      places.push({ steps, only: { default: old.default } });
  }
  return places;
}

/** The places that a walk is still on the way to, and how deep it is. */
export class Places {
  constructor(
    private readonly all: readonly LostPlace[],
    private readonly depth = 0,
  ) {}

  get isEmpty(): boolean {
    return this.all.length === 0;
  }

  /** Whether this missing parent may be made, for the sake of a place below it. */
  get isCreated(): boolean {
    return this.all.some(({ createsFrom = Infinity }) => createsFrom < this.depth);
  }

  below(key: string | typeof ITEMS): Places {
    const matches = (step: PathStep | undefined): boolean =>
      typeof step === 'object' ? key !== ITEMS && !step.except.includes(key) : step === key;
    return new Places(
      this.all.filter(({ steps }) => matches(steps[this.depth])),
      this.depth + 1,
    );
  }

  /** The places that end here, and at which this value is lost. */
  losing(value: unknown): LostPlace[] {
    return this.ending().filter(
      ({ only }) => !only || sameJson(value, only === 'null' ? null : only.default),
    );
  }

  /** A copy of the value without what lies at the places. */
  without(value: unknown): unknown {
    if (this.isEmpty) return value;
    if (Array.isArray(value)) {
      const items = this.below(ITEMS);
      return value.map((item) => items.without(item));
    }
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, field]) => {
        const below = this.below(key);
        return below.ending().length > 0 ? [] : [[key, below.without(field)]];
      }),
    );
  }

  /** What lies at the places and nothing else, or `undefined` if the value has nothing there. */
  within(value: unknown): unknown {
    if (this.isEmpty) return undefined;
    if (this.losing(value).length > 0) return value;
    if (Array.isArray(value)) {
      const below = this.below(ITEMS);
      const items = value.map((item) => below.within(item));
      return items.some((item) => item !== undefined) ? items.map((item) => item ?? {}) : undefined;
    }
    if (!isObject(value)) return undefined;
    const fields = Object.entries(value)
      .map(([key, field]) => [key, this.below(key).within(field)] as const)
      .filter(([, field]) => field !== undefined);
    return fields.length > 0 ? Object.fromEntries(fields) : undefined;
  }

  private ending(): LostPlace[] {
    return this.all.filter(({ steps }) => steps.length === this.depth);
  }
}
