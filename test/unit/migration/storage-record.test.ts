import fc from 'fast-check';
import { expect, test } from 'vitest';
import { combine, isLater, recordOf } from '../../../src/crd/storage-record.ts';

const VERSIONS = ['v1', 'v2', 'v3'];

/** The record of generation `at` of a history of storage versions. Generation n lasts from revision 10n on. */
function seen(history: string[], at: number, isMarked: boolean) {
  const record = recordOf({
    metadata: { name: 'widgets.example.com', generation: at + 1, resourceVersion: String(10 * (at + 1)) },
    spec: { versions: VERSIONS.map((name) => ({ name, storage: name === history[at] })) },
    status: { storedVersions: [...new Set(history.slice(0, at + 1))] },
  } as any);
  if (isMarked) for (const run of Object.values(record.retired)) run.watermark = String(10 * (at + 1) + 5);
  return record;
}

const histories = fc.array(fc.constantFrom(...VERSIONS), { minLength: 1, maxLength: 8 });

test('whatever is seen, in any order, a version is never the storage version after its watermark', () => {
  const sightings = fc.array(fc.tuple(fc.nat(), fc.boolean()), { minLength: 1, maxLength: 10 });
  fc.assert(
    fc.property(histories, sightings, (history, picks) => {
      const record = picks
        .map(([at, isMarked]) => seen(history, at % history.length, isMarked))
        .reduce(combine);
      for (const [version, { watermark = Infinity }] of Object.entries(record.retired)) {
        expect(history.slice(Math.floor(Number(watermark) / 10) - 1, record.generation)).not.toContain(
          version,
        );
      }
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test('when every generation is seen, the watermark is the first since the last switch', () => {
  fc.assert(
    fc.property(histories, (history) => {
      const { retired } = history.map((_, at) => seen(history, at, true)).reduce(combine);
      for (const version of new Set(history.filter((name) => name !== history.at(-1)))) {
        expect(retired[version]?.watermark).toBe(String(10 * (history.lastIndexOf(version) + 2) + 5));
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  ['10', '9', true],
  ['9007199254740993', '9007199254740992', true],
  ['5', '5', false],
  ['5', undefined, false],
  ['5', '', false],
  ['abc', '1', false],
])('isLater(%s, %s) is %s', (one, other, expected) => {
  expect(isLater(one, other)).toBe(expected);
});
