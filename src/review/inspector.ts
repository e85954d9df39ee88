import { objectName } from '../crd/objects.ts';
import type { KubeObject } from '../crd/types.ts';
import type { Probe, ProbeTools, ValueTest } from '../rules/types.ts';
import { PathIndex } from '../schema/path-index.ts';
import { Pacer } from './pacer.ts';

/** What one probe has found so far. */
export interface Tally {
  affected: number;
  /** The first few affected objects. */
  objects: string[];
  /** Objects for which the test gave no answer. */
  undecided: number;
  notEvaluated?: string;
}

export type Inspector = (object: KubeObject) => Promise<void>;

interface Check {
  test: ValueTest;
  tally: Tally;
  /** An object may hold many values at one path, and counts once. */
  lastCounted: KubeObject | undefined;
}

const NAMED_OBJECTS = 5;

/** Prepares the probes, and returns the function that runs them all on an object and updates their tallies. */
export async function createInspector(
  tallies: ReadonlyMap<Probe, Tally>,
  tools: ProbeTools,
  signal: AbortSignal | undefined,
): Promise<Inspector> {
  const pacer = new Pacer(signal);
  const index = new PathIndex<Check>();
  for (const [probe, tally] of tallies) {
    const test = await probe.prepare(tools);
    if (typeof test === 'function') index.add(probe.path, { test, tally, lastCounted: undefined });
    else tally.notEvaluated = test.notEvaluated;
    if (pacer.isDue()) await pacer.rest();
  }

  return async (object) => {
    for (const { entry: check, value } of index.matches(object)) {
      if (check.lastCounted === object) continue;
      const harmed = check.test(value);
      if (harmed !== false) check.lastCounted = object;
      if (harmed === undefined) check.tally.undecided++;
      if (harmed && check.tally.affected++ < NAMED_OBJECTS) check.tally.objects.push(objectName(object));
      // Between values, not objects: a costly rule on the items of a long list runs once for each.
      if (pacer.isDue()) await pacer.rest();
    }
  };
}
