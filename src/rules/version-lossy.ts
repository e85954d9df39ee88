import { type Crossing, standingCrossings } from '../crd/crossings.ts';
import { wasWrittenUnder } from '../crd/field-sets.ts';
import type { Crd, CrdVersion, KubeObject } from '../crd/types.ts';
import type { CrdUpdate } from '../crd/update.ts';
import { convertsByWebhook, storageVersion, storedVersions, versionSlot } from '../crd/versions.ts';
import { formatPath, type Path, ROOT } from '../schema/path.ts';
import { slotAt } from '../schema/slot.ts';
import { sameJson } from '../util/json.ts';
import { actionOnReturn } from './shared/on-return.ts';
import { pastLimit } from './shared/past-limit.ts';
import { lostNulls, narrowedTypes, prunedFreeForm, removedFields } from './shared/schema-loss.ts';
import type { Observation, Probe, Rule } from './types.ts';

export const versionLossy: Rule = {
  id: 'version-lossy',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate(update) {
    if (update.uncompared) yield { ...pastLimit(), version: update.uncompared };
    const reported = new Set<string>();
    for (const crossing of update.crossings) yield* lossesIn(crossing, update, reported);
    yield* newFieldsAtRisk(update);
  },
};

function* lossesIn(
  crossing: Crossing,
  { before, after, versions }: CrdUpdate,
  reported: Set<string>,
): Generator<Observation> {
  const { route } = crossing;
  const [source, target] = [crossing.source.name, crossing.target.name];
  // What the source version itself drops is field-removed.
  const dropped = new Set(versions.find(({ name }) => name === source)?.removed.map(formatPath));
  const ifUnconvertible = storedElsewhere(before, crossing.source);
  const onReturn = actionOnReturn(crossing, after);
  for (const find of [removedFields, prunedFreeForm, narrowedTypes, lostNulls]) {
    for (const loss of find(source, crossing)) {
      const key = `${target} ${loss.path} ${JSON.stringify(loss.message)}`;
      if (reported.has(key) || liesUnder(loss.probe.path, dropped)) continue;
      reported.add(key);
      const message = { key: 'lost-between-versions', loss: loss.message, source, target, route } as const;
      yield { ...loss, version: target, message, ifUnconvertible, actionOnReturn: onReturn };
    }
  }
}

/**
 * While the conversion webhook is down, a version can be listed only if every object is stored in it. So if another
 * one can, `source` holds nothing. A write since it became the storage version would show that the webhook half works.
 */
function storedElsewhere(crd: Crd, source: CrdVersion): Probe | undefined {
  if (!convertsByWebhook(crd)) return undefined;
  const stored = storedVersions(crd);
  const other = crd.spec.versions.find(
    ({ name, served }) => served && name !== source.name && stored.includes(name),
  );
  const mayBeInSource = (object: unknown): boolean =>
    source.storage === true && wasWrittenUnder(crd, object as KubeObject);
  return other && { version: other.name, path: ROOT, harm: 'maybe-stored', prepare: () => mayBeInSource };
}

/** Fields that only now can be stored, and that a write through a served version without them will erase. */
function* newFieldsAtRisk({ before, after, versions }: CrdUpdate): Generator<Observation> {
  const [old, storage] = [storageVersion(before), storageVersion(after)];
  if (!old || !storage) return;
  const added = versions.find((one) => one.after === storage)?.added ?? [];
  if (old.name === storage.name && isDeclaredAlike(after, storage, added)) return;
  const known = versionSlot(before, old);
  for (const { target, removed } of standingCrossings(after, storage)) {
    for (const path of removed.filter((one) => !slotAt(known, one))) {
      yield {
        version: target.name,
        path: formatPath(path),
        message: { key: 'erased-by-write', storage: storage.name, through: target.name },
        notEvaluated: 'the field is new, so only future values are at risk',
      };
    }
  }
}

/** Most releases add a field to every version, which is quicker to see than by comparing them whole. */
function isDeclaredAlike(crd: Crd, storage: CrdVersion, paths: Path[]): boolean {
  const schemaAt = (version: CrdVersion, path: Path): unknown =>
    slotAt(versionSlot(crd, version), path)?.schema;
  return crd.spec.versions.every(
    (other) =>
      other === storage ||
      !other.served ||
      paths.every((path) => sameJson(schemaAt(storage, path), schemaAt(other, path))),
  );
}

function liesUnder(path: Path, tops: Set<string>): boolean {
  for (let at: Path | undefined = path; at && tops.size > 0; at = at.parent)
    if (tops.has(formatPath(at))) return true;
  return false;
}
