// For the objects that a snapshot holds in one version: what was lost, and which version to write them through.
import type { Crd, CrdVersion } from '../../../crd/types.ts';
import { convertsByWebhook, findVersion, storageVersion, versionSlot } from '../../../crd/versions.ts';
import type { Slot } from '../../../schema/slot.ts';
import { hiddenPlaces } from './hidden-places.ts';
import { hasPlace, type Move, targetOf } from './moves.ts';
import type { LostPlace } from './places.ts';
import { placesLostIn } from './repair-crd.ts';
import type { Survey } from './survey.ts';

export interface VersionView {
  version: string;
  slot: Slot;
  /** What a written object passes through besides: with no conversion, the storage version's schema. */
  storageSlot: Slot | undefined;
  hasStatusSubresource: boolean;
  places: LostPlace[];
  /** Those that the CRD lacked when this run began, so that even an object that was restored has lost them again. */
  newlyLost: LostPlace[];
  /** The CRD has had forms since the snapshot that nothing tells of. */
  isLossUnknown: boolean;
}

/** `found` is the CRD before this run and `target` after it. Nothing if no served version can take the objects. */
export function viewOf(
  { snapshot, moves }: Survey,
  savedIn: string,
  { found, target }: { found?: Crd; target: Crd },
  isMove: boolean,
): VersionView | undefined {
  const version = versionFor(target, savedIn, moves);
  if (!version) return undefined;
  const storage = storageVersion(target);
  const view = {
    version: version.name,
    slot: versionSlot(target, version),
    storageSlot:
      storage && storage !== version && !convertsByWebhook(target) ? versionSlot(target, storage) : undefined,
    hasStatusSubresource: version.subresources?.status !== undefined,
  };
  if (isMove) return { ...view, places: moves.map(targetOf), newlyLost: [], isLossUnknown: false };

  const { crd, after } = snapshot;
  const now = found ? placesLostIn(crd, found, savedIn) : [];
  const byChange = after
    ? placesLostIn(crd, after, savedIn).map((place) => ({ ...place, wasHidden: false }))
    : [];
  const interrupted = (found && hiddenPlaces(found).get(savedIn)) ?? [];
  return {
    ...view,
    places: [...now, ...byChange, ...interrupted],
    isLossUnknown: !after && (found?.metadata.generation ?? 0) > (crd.metadata.generation ?? 0) + 1,
    newlyLost: now.filter(({ wasHidden }) => wasHidden),
  };
}

/** Through a webhook another version has another shape, which only a move can be meant for. */
export function versionFor(crd: Crd, savedIn: string, moves: readonly Move[]): CrdVersion | undefined {
  const others =
    convertsByWebhook(crd) && moves.length === 0 ? [] : [storageVersion(crd), ...crd.spec.versions];
  return [findVersion(crd, savedIn), ...others].find(
    (version) => version?.served && moves.every(({ to }) => hasPlace(versionSlot(crd, version), to)),
  );
}
