// Once a CRD is repaired, it no longer shows what it lacked. A restore that is interrupted then needs this note.
import type { Crd } from '../../../crd/types.ts';
import { ITEMS, type PathStep } from '../../../schema/path.ts';
import { isObject } from '../../../util/json.ts';
import type { LostPlace } from './places.ts';
import { placesLostIn } from './repair-crd.ts';
import type { Survey } from './survey.ts';

/** Set in the write that repairs the CRD, and removed when every value is back. */
export const HIDDEN_PLACES = 'crd-guard.dev/restoring';

/** A CRD's annotations may hold 256 KiB in all, and kubectl's copy of the CRD often takes much of that. */
const MAX_LENGTH = 16_000;

/** A version, and the steps to a place, with `null` for the items of a list. */
type VersionPath = [string, ...(Exclude<PathStep, symbol> | null)[]];

/** By version. Anyone can edit an annotation, so what is not a list of places is none. */
export function hiddenPlaces({ metadata }: Crd): Map<string, LostPlace[]> {
  const places = new Map<string, LostPlace[]>();
  for (const [version, ...steps] of readLines(metadata.annotations?.[HIDDEN_PLACES])) {
    const place = { steps: steps.map((step) => step ?? ITEMS), wasHidden: true };
    places.set(version, [...(places.get(version) ?? []), place]);
  }
  return places;
}

export function withHiddenPlaces(repaired: Crd, found: Crd, surveys: readonly Survey[]): Crd {
  const lines = surveys.flatMap(({ snapshot, versions }) =>
    [...versions].flatMap((version) =>
      placesLostIn(snapshot.crd, found, version)
        .filter(({ only, isErased }) => !only && !isErased)
        .map(({ steps }): VersionPath => [version, ...steps.map((step) => (step === ITEMS ? null : step))]),
    ),
  );
  const earlier = readLines(found.metadata.annotations?.[HIDDEN_PLACES]);
  const text = `[${[...new Set([...earlier, ...lines].map((line) => JSON.stringify(line)))].join(',')}]`;
  if (lines.length === 0 || text.length > MAX_LENGTH) return repaired;
  const annotations = { ...repaired.metadata.annotations, [HIDDEN_PLACES]: text };
  return { ...repaired, metadata: { ...repaired.metadata, annotations } };
}

function readLines(text = '[]'): VersionPath[] {
  const isStep = (step: unknown): boolean =>
    step === null || typeof step === 'string' || (isObject(step) && Array.isArray(step['except']));
  try {
    return (JSON.parse(text) as VersionPath[]).filter((line) => line.length > 1 && line.every(isStep));
  } catch {
    return [];
  }
}
