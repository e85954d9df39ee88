import { objectName } from '../crd/objects.ts';
import type { KubeObject } from '../crd/types.ts';
import type { Probe, ProbeTools, ValueTest } from '../rules/types.ts';
import { PathIndex } from '../schema/path-index.ts';
import type { BlindCause } from './objects.ts';
import { Pacer } from '../util/pacer.ts';

/** What the live objects say about one finding, so far. */
export interface Evidence {
  checked: number;
  /** How many objects there are, when that is known. */
  total?: number;
  /** When the objects were listed. A watch from here shows every write that this has missed. */
  resourceVersion?: string;
  affected: number;
  /** The first few affected objects. */
  objects: string[];
  /** Objects for which the test gave no answer. */
  undecided: number;
  notEvaluated?: string;
  /** Why not every object was checked. */
  blind?: { kind: BlindCause; reason: string };
}

export type Inspector = (object: KubeObject) => Promise<void>;

interface Check {
  test: ValueTest;
  evidence: Evidence;
  /** An object may hold many values at one path, and counts once. */
  lastCounted: KubeObject | undefined;
}

const NAMED_OBJECTS = 5;

/** Prepares the probes, and returns the function that runs them all on an object and updates their evidence. */
export async function createInspector(
  evidenceOf: ReadonlyMap<Probe, Evidence>,
  tools: ProbeTools,
  signal: AbortSignal | undefined,
): Promise<Inspector> {
  const pacer = new Pacer(signal);
  const index = new PathIndex<Check>();
  for (const [probe, evidence] of evidenceOf) {
    const test = await probe.prepare(tools);
    if (typeof test === 'function') index.add(probe.path, { test, evidence, lastCounted: undefined });
    else evidence.notEvaluated = test.notEvaluated;
    if (pacer.isDue()) await pacer.rest();
  }

  return async (object) => {
    for (const { entry: check, value } of index.matches(object)) {
      if (check.lastCounted === object || check.evidence.blind) continue;
      const harmed = attempt(check, value);
      if (harmed !== false) check.lastCounted = object;
      if (harmed === undefined) check.evidence.undecided++;
      if (harmed && check.evidence.affected++ < NAMED_OBJECTS)
        check.evidence.objects.push(objectName(object));
      // Between values, not objects: a costly rule on the items of a long list runs once for each.
      if (pacer.isDue()) await pacer.rest();
    }
  };
}

/** One probe's failure must not blind the others. */
function attempt({ test, evidence }: Check, value: unknown): boolean | undefined {
  try {
    return test(value);
  } catch (error) {
    evidence.blind = internalFailure(error);
    return false;
  }
}

export function internalFailure(error: unknown): NonNullable<Evidence['blind']> {
  // The message might quote an object.
  return { kind: 'internal', reason: `an internal ${(error as Error).name}` };
}
