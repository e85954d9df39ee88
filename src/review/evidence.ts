import type { Crd } from '../crd/types.ts';
import { listableVersion } from '../crd/versions.ts';
import { createViews } from '../crd/views.ts';
import type { Probe, ProbeTools } from '../rules/types.ts';
import { createInspector, type Inspector, internalFailure, type Evidence } from './inspector.ts';
import { CouldNotLook, type ObjectSource } from './objects.ts';
import { createProbeTools } from './probe-tools.ts';

export interface EvidenceOptions {
  objects?: ObjectSource;
  signal?: AbortSignal;
}

const NO_CLUSTER = { kind: 'no-cluster', reason: 'no cluster' } as const;
const NOT_SERVED = { kind: 'not-served', reason: 'no served version shows them' } as const;
const TIME_RAN_OUT = { kind: 'timeout', reason: 'time ran out' } as const;

type EvidenceByProbe = Map<Probe, Evidence>;

/** Runs all probes with one pass over the objects of each version. It never throws: failures become evidence. */
export async function gatherEvidence(
  crd: Crd,
  probes: Probe[],
  { objects, signal }: EvidenceOptions,
): Promise<EvidenceByProbe> {
  const evidenceOf: EvidenceByProbe = new Map(
    probes.map((probe) => [probe, { checked: 0, affected: 0, objects: [], undecided: 0 }]),
  );
  if (!objects) {
    markBlind(evidenceOf, NO_CLUSTER);
    return evidenceOf;
  }
  const tools = createProbeTools(objects);
  const listable = listableVersion(crd)?.name;
  const passes = [...planPasses(crd, evidenceOf, listable)].map(async ([version, pass]) => {
    try {
      if (version !== undefined) await runPass(crd, version, pass, objects, tools, signal);
      else if (!listable || (await hasObjects(crd, listable, objects, signal))) markBlind(pass, NOT_SERVED);
    } catch (error) {
      if (signal?.aborted) markBlind(pass, TIME_RAN_OUT);
      else if (error instanceof CouldNotLook) markBlind(pass, { kind: error.kind, reason: error.message });
      else markBlind(pass, internalFailure(error));
    }
  });
  await Promise.all(passes);
  return evidenceOf;
}

function markBlind(evidenceOf: EvidenceByProbe, blind: Evidence['blind']): void {
  for (const evidence of evidenceOf.values()) evidence.blind ??= blind;
}

/** Groups probes by the version to list. Those that no served version can answer are under `undefined`. */
function planPasses(
  crd: Crd,
  evidenceOf: EvidenceByProbe,
  listable: string | undefined,
): Map<string | undefined, EvidenceByProbe> {
  const viewOf = createViews(crd);
  const passes = new Map<string | undefined, EvidenceByProbe>();
  for (const [probe, evidence] of evidenceOf) {
    const view = probe.version === undefined ? listable : viewOf(probe.version, probe.path);
    passes.set(view, (passes.get(view) ?? new Map<Probe, Evidence>()).set(probe, evidence));
  }
  return passes;
}

async function hasObjects(
  crd: Crd,
  version: string,
  source: ObjectSource,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  for await (const { items } of source.pages(crd, {
    version,
    metadataOnly: true,
    firstFewMayDo: true,
    signal,
  })) {
    if (items.length > 0) return true;
  }
  return false;
}

async function runPass(
  crd: Crd,
  version: string,
  pass: EvidenceByProbe,
  source: ObjectSource,
  tools: ProbeTools,
  signal: AbortSignal | undefined,
): Promise<void> {
  const probes = [...pass.keys()];
  const evidences = [...pass.values()];
  const firstFewMayDo = probes.every((probe) => probe.stopsEarly);
  const metadataOnly = probes.every((probe) => probe.version === undefined);
  let inspect: Inspector | undefined;
  let checked = 0;
  let total: number | undefined;
  let resourceVersion: string | undefined;
  try {
    for await (const { items, remaining, ...page } of source.pages(crd, {
      version,
      metadataOnly,
      firstFewMayDo,
      signal,
    })) {
      resourceVersion ??= page.resourceVersion;
      total = remaining === undefined ? undefined : checked + items.length + remaining;
      for (const object of items) {
        inspect ??= await createInspector(pass, tools, signal);
        await inspect(object);
        checked++;
      }
      if (firstFewMayDo && evidences.every((evidence) => evidence.affected > 0)) break;
    }
  } finally {
    for (const evidence of evidences) Object.assign(evidence, { checked, total, resourceVersion });
  }
}
