// Asks a real API server what a change does to an object.
import { isDeepStrictEqual } from 'node:util';
import { CRDS, objectOf, objectPath, testCrd, testObject, waitUntilServed } from '../harness/index.ts';
import type { ControlPlane } from '../harness/index.ts';
import { changed, mergeable, schemaOf, valueFor, withOtherMerge } from './generate.ts';
import { seededRandom } from './random.ts';

export interface Case {
  seed: number;
  before: object;
  after: object;
  /** Each value as the old schema holds it, and whether the new one prunes, alters or rejects it. */
  objects: { value: unknown; harmed: boolean; fate: unknown }[];
}

/** The evidence names at most five objects. */
const OBJECTS_PER_CASE = 5;
const TRIES_PER_CASE = 8;

/** Runs the cases of these seeds side by side, each in a field of its own, since a CRD is slow to establish. */
export async function observe(plane: ControlPlane, seeds: number[]): Promise<Case[]> {
  const drafts = new Map(
    seeds.map((seed) => {
      const random = seededRandom(seed);
      const isAboutMerging = seed % 12 === 0;
      const before = isAboutMerging ? mergeable(random) : schemaOf(random, 3);
      const values = Array.from({ length: TRIES_PER_CASE }, () => valueFor(before, random));
      const after = (isAboutMerging ? withOtherMerge : changed)(before, random);
      // A default at the top would put this case's value into every other case's object.
      delete before.default;
      delete after.default;
      return [`case${seed}`, { seed, before, after, values }];
    }),
  );
  const install = async (side: 'before' | 'after') => {
    for (;;) {
      const crd = testCrd({
        spec: objectOf(Object.fromEntries([...drafts].map(([field, draft]) => [field, draft[side]]))),
      });
      const { status, body } = await plane.api('POST', CRDS, crd);
      if (status === 201) return crd;
      const refused = body.message.match(/case\d+/g);
      if (!refused) throw new Error(body.message);
      for (const field of refused) drafts.delete(field);
    }
  };
  const oldCrd = await install('before');
  const newCrd = await install('after');
  await waitUntilServed(plane, oldCrd);
  await waitUntilServed(plane, newCrd);

  const create = async (crd: any, field: string, value: unknown) => {
    const object = testObject(crd, 'probe', { [field]: value });
    const { status, body } = await plane.api('POST', `${objectPath(crd)}?dryRun=All`, object);
    if (status === 201) return { spec: body.spec, canApply: Boolean(body.metadata.managedFields) };
    if (status === 400 || status === 422)
      return { errors: body.details?.causes ?? [{ field, message: body.message }] };
    throw new Error(`HTTP ${status}: ${body.message}`);
  };

  const cases = [...drafts].map(async ([field, { values, ...draft }]) => {
    const objects: Case['objects'] = [];
    for (const candidate of values) {
      const { spec, canApply } = await create(oldCrd, field, candidate);
      if (!spec || !(field in spec) || objects.some(({ value }) => isDeepStrictEqual(value, spec[field])))
        continue;
      const value = spec[field];
      const next = await create(newCrd, field, value);
      // A value of the wrong type that validation misses still breaks server-side apply, and gets no managedFields.
      // So does any valid set of lists or objects, which is the API server's own gap.
      const breaksApply = canApply && !next.canApply && !JSON.stringify(draft.after).includes('"set"');
      const readsBack = async (rest: any) =>
        isDeepStrictEqual((await create(oldCrd, field, rest)).spec?.[field], value);
      const harmed =
        !next.spec || Boolean(breaksApply) || (await losesData(value, next.spec[field], readsBack));
      objects.push({ value, harmed, fate: next.errors ?? next.spec[field] });
      if (objects.length === OBJECTS_PER_CASE) break;
    }
    return { ...draft, objects };
  });
  return (await Promise.all(cases)).filter(({ objects }) => objects.length > 0);
}

/** Whether something went or changed that the old schema would not fill in again, alone or with what holds it. */
export async function losesData(value: any, result: any, readsBack: (rest: any) => Promise<boolean>) {
  for (const path of lostIn(value, result)) {
    let isDefault = false;
    for (let length = path.length; length > 0 && !isDefault; length--) {
      const rest = JSON.parse(JSON.stringify(value));
      const holder = path.slice(0, length - 1).reduce((at, key) => at[key], rest);
      if (Array.isArray(holder)) continue;
      delete holder[path[length - 1]!];
      isDefault = await readsBack(rest);
    }
    if (!isDefault) return true;
  }
  return false;
}

/** The tops of what went or changed. Defaults may add to a value. */
export function lostIn(value: any, result: any, path: string[] = []): string[][] {
  if (typeof value !== 'object' || value === null) return value === result ? [] : [path];
  if (typeof result !== 'object' || result === null) return [path];
  return Object.keys(value).flatMap((key) =>
    Object.hasOwn(result, key) ? lostIn(value[key], result[key], [...path, key]) : [[...path, key]],
  );
}
