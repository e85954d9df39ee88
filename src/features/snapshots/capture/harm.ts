// Which objects an update harms. All of it is pure.
import type { Crd, KubeObject } from '../../../crd/types.ts';
import { convertsByWebhook, findVersion, versionSlot } from '../../../crd/versions.ts';
import type { Harm } from '../../../rules/messages/index.ts';
import type { Finding, ProbeTools, ValueTest } from '../../../rules/types.ts';
import { coerce } from '../../../schema/coerce.ts';
import { PathIndex } from '../../../schema/path-index.ts';
import { stringifyExact } from '../../../util/exact-json.ts';
import { sameJson } from '../../../util/json.ts';
import { versionsToRead } from '../read-objects.ts';

type ObjectTest = (object: KubeObject) => boolean;

/** Whether a finding's probe can be run on the objects as they are saved. A webhook gives each version its own shape. */
export function isTestable(crd: Crd, { probe }: Finding): boolean {
  if (!probe) return false;
  return !probe.version || !convertsByWebhook(crd) || probe.version === versionsToRead(crd)[0];
}

export interface UpdateTests {
  /** For the objects that there are before the change. */
  isHarmed: ObjectTest;
  /** For a write that may have come before or after the change. Missing if none can be harmed. */
  race?: {
    /** Only a write from before the change can pass this. */
    losesValues: ObjectTest;
    /** The harm that leaves a value in place, such as a changed type. */
    isBroken: ObjectTest;
  };
}

interface Risks {
  /** They harm objects, or could not be cleared. */
  harmful: Finding[];
  /** Those of them that a racing write can meet too. */
  racing: Finding[];
  /** They harm no object unless one is written now. */
  cleared: Finding[];
  /** No served version shows the values at risk. */
  isHidden: boolean;
}

const PRUNING: (Harm | undefined)[] = ['set', 'present', 'null'];

export async function updateTests(
  before: Crd,
  after: Crd,
  tools: ProbeTools,
  risks: Risks,
): Promise<UpdateTests> {
  const { harmful, racing, cleared, isHidden } = risks;
  const isHarmed = isHidden ? () => true : await harmedBy(before, [...harmful, ...cleared], tools);
  const watched = [...racing, ...cleared];
  if (watched.length === 0) return { isHarmed };
  const prunes = ({ probe }: Finding): boolean => PRUNING.includes(probe?.harm);
  const pruning = watched.filter(prunes);
  const [isAtPrunedPath, wouldChange] = [
    await harmedBy(before, pruning, tools),
    changesOnWrite(before, after, pruning),
  ];
  // An object that was broken already stays so after the change, when its pruned state must not replace the saved one.
  const breaking = (pruning.length > 0 ? cleared : watched).filter((finding) => !prunes(finding));
  const losesValues: ObjectTest = (object) => isAtPrunedPath(object) && wouldChange(object);
  return { isHarmed, race: { losesValues, isBroken: await harmedBy(before, breaking, tools) } };
}

/** Picks the objects that any of the findings affects. Where that cannot be told, it picks all. */
async function harmedBy(crd: Crd, findings: Finding[], tools: ProbeTools): Promise<ObjectTest> {
  const index = new PathIndex<ValueTest>();
  for (const finding of findings) {
    const test = isTestable(crd, finding) ? await finding.probe?.prepare(tools) : undefined;
    if (!finding.probe || typeof test !== 'function') return () => true;
    index.add(finding.probe.path, test);
  }
  // Probes know no bigints. Only validation looks for numbers deeper than the value itself.
  const validates = findings.some(({ rule }) => rule.kind !== 'data');
  return (exact) => {
    try {
      const object = validates ? (JSON.parse(stringifyExact(exact)) as KubeObject) : exact;
      return index
        .matches(object)
        .some(
          ({ entry: test, value }) =>
            test(typeof value === 'bigint' ? Number(value) : value, object) !== false,
        );
    } catch {
      return true;
    }
  };
}

/**
 * Tells whether an object holds a value that the new CRD would prune. A watch goes on for a moment after the change,
 * and shows later writes too: already pruned, and with the old defaults filled in. Those must not replace what was
 * saved, and this is false for them.
 */
function changesOnWrite(before: Crd, after: Crd, findings: Finding[]): ObjectTest {
  const [name = ''] = versionsToRead(before);
  const old = findVersion(before, name);
  const targets = new Set(findings.map(({ version }) => version)).add(name);
  const slots = after.spec.versions
    .filter((version) => version.storage || targets.has(version.name))
    .map((version) => versionSlot(after, version));
  if (!old) return () => true;
  const oldSlot = versionSlot(before, old);
  return (object) => {
    const now = coerce(object, oldSlot);
    return slots.some((slot) => !sameJson(now, coerce(coerce(object, slot), oldSlot)));
  };
}
