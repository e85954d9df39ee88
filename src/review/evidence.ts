import type { Crd } from '../crd/types.ts';
import { versionSlot } from '../crd/update.ts';
import { convertsByWebhook, findVersion, listableVersion } from '../crd/versions.ts';
import type { Probe, ProbeTools } from '../rules/types.ts';
import { compareSchemas } from '../schema/compare.ts';
import { createInspector, type Inspector, type Tally } from './inspector.ts';
import { type BlindCause, CouldNotLook, type ObjectSource } from './objects.ts';
import { createProbeTools } from './probe-tools.ts';

/** What the live objects say about one finding. */
export interface Evidence extends Tally {
  checked: number;
  /** How many objects there are, when that is known. */
  total?: number;
  /** Why not every object was checked. */
  blind?: { kind: BlindCause; reason: string };
}

export interface EvidenceOptions {
  objects?: ObjectSource;
  signal?: AbortSignal;
}

const NO_CLUSTER = new CouldNotLook('no-cluster', 'no cluster');

type Tallies = Map<Probe, Evidence>;

/** Runs all probes with one pass over the objects of each version. It never throws: failures become evidence. */
export async function gatherEvidence(
  crd: Crd,
  probes: Probe[],
  { objects, signal }: EvidenceOptions,
): Promise<Tallies> {
  const tallies: Tallies = new Map(
    probes.map((probe) => [probe, { checked: 0, affected: 0, objects: [], undecided: 0 }]),
  );
  if (!objects) {
    markBlind(tallies, NO_CLUSTER);
    return tallies;
  }
  const tools = createProbeTools(objects);
  const passes = [...planPasses(crd, tallies)].map(async ([version, pass]) => {
    try {
      if (version === undefined) throw new CouldNotLook('not-served', 'no served version shows them');
      await runPass(crd, version, pass, objects, tools, signal);
    } catch (error) {
      const ranOut = signal?.aborted && new CouldNotLook('timeout', 'time ran out');
      // Any other message might quote an object.
      const internal = new CouldNotLook('internal', `an internal ${(error as Error).name}`);
      markBlind(pass, ranOut || (error instanceof CouldNotLook ? error : internal));
    }
  });
  await Promise.all(passes);
  return tallies;
}

function markBlind(tallies: Tallies, { kind, message }: CouldNotLook): void {
  const blind = { kind, reason: message };
  for (const evidence of tallies.values()) evidence.blind = blind;
}

/** Groups probes by the version to list. */
function planPasses(crd: Crd, tallies: Tallies): Map<string | undefined, Tallies> {
  const views = new Map<string | undefined, string | undefined>([[undefined, listableVersion(crd)?.name]]);
  const passes = new Map<string | undefined, Tallies>();
  for (const [probe, evidence] of tallies) {
    if (!views.has(probe.version)) views.set(probe.version, viewOf(crd, probe.version ?? ''));
    const view = views.get(probe.version);
    passes.set(view, (passes.get(view) ?? new Map<Probe, Evidence>()).set(probe, evidence));
  }
  return passes;
}

/** The version itself if it is served, or else one that shows the same fields unconverted. */
function viewOf(crd: Crd, name: string): string | undefined {
  const version = findVersion(crd, name);
  if (version?.served) return name;
  if (!version || convertsByWebhook(crd)) return undefined;
  return crd.spec.versions.find((other) => {
    if (!other.served) return false;
    const { removed, changed } = compareSchemas(versionSlot(crd, version), versionSlot(crd, other));
    return removed.length === 0 && !changed.some((place) => place.prunesAllBut);
  })?.name;
}

async function runPass(
  crd: Crd,
  version: string,
  pass: Tallies,
  source: ObjectSource,
  tools: ProbeTools,
  signal: AbortSignal | undefined,
): Promise<void> {
  const probes = [...pass.keys()];
  const evidences = [...pass.values()];
  const glance = probes.every((probe) => probe.stopsEarly);
  const metadataOnly = probes.every((probe) => probe.version === undefined);
  let inspect: Inspector | undefined;
  let checked = 0;
  let total: number | undefined;
  try {
    for await (const { items, remaining } of source.pages(crd, { version, metadataOnly, glance, signal })) {
      total = remaining === undefined ? undefined : checked + items.length + remaining;
      for (const object of items) {
        inspect ??= await createInspector(pass, tools, signal);
        await inspect(object);
        checked++;
      }
      if (glance && evidences.every((evidence) => evidence.affected > 0)) break;
    }
  } finally {
    for (const evidence of evidences) Object.assign(evidence, { checked, total });
  }
}
