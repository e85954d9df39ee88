import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readCrds } from '../src/sources/crds.ts';
import { seededRandom } from '../test/differential/random.ts';
import { testCrd } from '../test/harness/fixtures.ts';

/** One CRD in two releases. */
export interface Pair {
  older: any;
  newer: any;
}

const WORDS =
  'the pod volume selector must be set when a name of this resource is used to read from secret key'.split(
    ' ',
  );

/** Like a generated operator CRD: deep, mostly descriptions, and with a tenth more fields and checks in the newer. */
function generatedPair(fields: number, index: number): Pair {
  const random = seededRandom(fields + index);
  const sentence = () => Array.from({ length: 8 + random.below(26) }, () => random.pick(WORDS)).join(' ');
  function schemas(size: number): [older: any, newer: any] {
    const description = sentence();
    if (size <= 1) {
      const leaf = { description, type: random.pick(['string', 'string', 'integer', 'boolean']) };
      return [leaf.type === 'string' && random.chance(0.05) ? { ...leaf, maxLength: 63 } : leaf, leaf];
    }
    const [older, newer] = [{}, {}].map((properties) => ({ description, type: 'object', properties })) as [
      any,
      any,
    ];
    for (let left = size - 1, field = 0; left > 0; field++) {
      const share = Math.min(left, random.chance(0.55) ? 1 : 1 + random.below(Math.ceil(size / 3)));
      const [old, next] = schemas(share);
      const name = `${random.pick(WORDS)}Field${field}`;
      if (share > 3 || random.chance(0.9)) older.properties[name] = old;
      newer.properties[name] = next;
      left -= share;
    }
    const isList = size < fields && random.chance(0.3);
    return isList
      ? [
          { type: 'array', items: older },
          { type: 'array', items: newer },
        ]
      : [older, newer];
  }
  const [older, newer] = schemas(fields).map((spec) =>
    testCrd({ group: 'bench.example.com', kind: `Kind${index}`, spec }),
  );
  return { older, newer };
}

export const jsonSize = ({ older, newer }: Pair) => JSON.stringify([older, newer]).length;

/** The CRDs of two releases, smallest first: generated, or the last two files or subfolders of `folder` by name. */
export async function releasePairs(folder: string | undefined): Promise<Pair[]> {
  if (!folder) return [60, 100, 150, 300, 400, 600, 1500, 2000, 2500, 3200].map(generatedPair);
  const releases = readdirSync(folder).sort().slice(-2);
  if (releases.length < 2) throw new Error(`${folder} must hold two releases, each a file or a folder`);
  const [older, newer] = await Promise.all(releases.map((name) => readCrds(join(folder, name))));
  return [...older!]
    .flatMap(([name, crd]) => (newer!.has(name) ? [{ older: crd, newer: newer!.get(name) }] : []))
    .sort((a, b) => jsonSize(a) - jsonSize(b));
}

/** The smallest pair of 20 KB or more, one from the middle, and the largest. */
export function sampleSizes(pairs: Pair[]): Pair[] {
  const fair = pairs.filter((pair, index) => jsonSize(pair) >= 20_000 || index === pairs.length - 1);
  return [...new Set([fair[0]!, fair[Math.floor(fair.length / 2)]!, fair.at(-1)!])];
}
