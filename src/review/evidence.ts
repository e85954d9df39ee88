import type { Crd } from '../crd/types.ts';
import { listableVersion } from '../crd/versions.ts';
import { createViews } from '../crd/views.ts';
import { anyObject } from '../rules/shared/any-object.ts';
import type { Probe } from '../rules/types.ts';
import { groupBy } from '../util/group-by.ts';
import type { Evidence } from './inspector.ts';
import type { Blindness, ObjectSource, PassPlan, PassResult } from './objects.ts';
import { identify, type Question } from './pass-key.ts';
import { Pass } from './pass.ts';

export interface EvidenceOptions {
  objects?: ObjectSource;
  signal?: AbortSignal;
  /** With it, a running guard shares the evidence between requests. */
  question?: Question;
}

const NO_CLUSTER: Blindness = { kind: 'no-cluster', reason: 'no cluster' };
const NOT_SERVED: Blindness = { kind: 'not-served', reason: 'no served version shows them' };

/** Runs all probes with one pass over the objects of each version. It never throws: failures become evidence. */
export async function gatherEvidence(
  crd: Crd,
  probes: Probe[],
  { objects, signal, question }: EvidenceOptions,
): Promise<Map<Probe, Evidence>> {
  const evidenceOf = new Map<Probe, Evidence>();
  const record = (some: Probe[], result: PassResult): void => {
    const { checked, total, resourceVersion, blind } = result;
    const found = new Map(result.probes);
    for (const [index, probe] of some.entries()) {
      const evidence = { checked, total, resourceVersion, blind, affected: 0, objects: [], undecided: 0 };
      evidenceOf.set(probe, Object.assign(evidence, found.get(index)));
    }
  };
  if (!objects) {
    record(probes, { checked: 0, blind: NO_CLUSTER, probes: [] });
    return evidenceOf;
  }

  const run = async (wanted: PassPlan): Promise<[Probe[], PassResult]> => {
    if (objects.evidence && question) {
      const { plan, key } = identify(wanted, question);
      return [plan.probes, await objects.evidence(plan, key, signal)];
    }
    const pass = new Pass(wanted, objects, signal);
    await pass.list();
    return [wanted.probes, pass.result()];
  };
  const listable = listableVersion(crd)?.name;
  /** Probes that no served version can answer are settled only if there are no objects. */
  const whyUnanswered = async (): Promise<Blindness | undefined> => {
    if (!listable) return NOT_SERVED;
    const [, { checked, blind }] = await run({ crd, version: listable, probes: [anyObject('exists')] });
    return checked > 0 ? NOT_SERVED : blind;
  };
  const passes = Array.from(byVersion(crd, probes, listable), async ([version, some]) => {
    if (version) record(...(await run({ crd, version, probes: some })));
    else record(some, { checked: 0, blind: await whyUnanswered(), probes: [] });
  });
  await Promise.all(passes);
  return evidenceOf;
}

/** Groups probes by the version to list. Those that no served version can answer are under `''`. */
function byVersion(crd: Crd, probes: Probe[], listable: string | undefined): Map<string, Probe[]> {
  const viewOf = createViews(crd);
  return groupBy(
    [...new Set(probes)],
    ({ version, path }) => (version === undefined ? listable : viewOf(version, path)) ?? '',
  );
}
