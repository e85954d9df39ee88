import type { KubeObject } from '../crd/types.ts';
import type { Probe, ProbeTools, ValueTest } from '../rules/types.ts';
import { PathIndex } from '../schema/path-index.ts';
import { Pacer } from '../util/pacer.ts';
import type { Blindness, ProbeResult, PassResult } from './objects.ts';

/** What the live objects say about one finding, so far. */
export interface Evidence extends ProbeResult, Omit<PassResult, 'probes'> {}

/** The probes that affect an object (true) or cannot tell (undefined), by their place in the list of probes. */
export type Outcomes = Map<number, true | undefined>;

export type Inspector = (object: KubeObject) => Promise<Outcomes>;

/** Told of a probe that gives no answers from now on. */
export type OnUnusable = (probe: number, why: Pick<Evidence, 'notEvaluated' | 'blind'>) => void;

interface Check {
  probe: number;
  test: ValueTest;
}

/** Prepares the probes, and returns the function that runs them all on an object. */
export async function createInspector(
  probes: Probe[],
  tools: ProbeTools,
  onUnusable: OnUnusable,
  signal: AbortSignal | undefined,
): Promise<Inspector> {
  const pacer = new Pacer(signal);
  const index = new PathIndex<Check>();
  for (const [probe, { prepare, path }] of probes.entries()) {
    const test = await prepare(tools);
    if (typeof test === 'function') index.add(path, { probe, test });
    else onUnusable(probe, test);
    if (pacer.isDue()) await pacer.rest();
  }

  /** One probe's failure must not blind the others. */
  function attempt(check: Check, value: unknown, object: KubeObject): boolean | undefined {
    try {
      return check.test(value, object);
    } catch (error) {
      onUnusable(check.probe, { blind: internalFailure(error) });
      check.test = () => false;
      return false;
    }
  }

  return async (object) => {
    const outcomes: Outcomes = new Map();
    for (const { entry: check, value } of index.matches(object)) {
      // An object may hold many values at one path, and counts once.
      if (outcomes.get(check.probe)) continue;
      const harmed = attempt(check, value, object);
      if (harmed !== false) outcomes.set(check.probe, harmed);
      // Between values, not objects: a costly rule on the items of a long list runs once for each.
      if (pacer.isDue()) await pacer.rest();
    }
    return outcomes;
  };
}

export function internalFailure(error: unknown): Blindness {
  // The message might quote an object.
  return { kind: 'internal', reason: `an internal ${(error as Error).name}` };
}
