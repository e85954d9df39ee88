import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Case, observe } from '../differential/oracle.ts';
import { verdictOn } from '../harness/in-process.ts';
import { type ControlPlane, objectOf, startControlPlane, testCrd, testObject } from '../harness/index.ts';

const WANTED = Number(process.env.CRD_GUARD_TEST_CASES ?? 400);
const FIRST_SEED = Number(process.env.CRD_GUARD_TEST_SEED ?? 1);
const BATCH = 150;

let plane: ControlPlane;
let minor: number;
beforeAll(async () => {
  plane = await startControlPlane();
  minor = parseInt((await plane.api('GET', '/version')).body.minor);
});
afterAll(() => plane.stop());

async function disagreements({ seed, before, after, objects }: Case, rules: Set<string>) {
  const oldCrd = testCrd({ spec: objectOf({ field: before }) });
  // The objects are created under the old schema, so they store its defaults.
  oldCrd.metadata.generation = 1;
  const newCrd = testCrd({ group: oldCrd.spec.group, spec: objectOf({ field: after }) });
  const live = objects.map(({ value }, index) => testObject(oldCrd, `o${index}`, { field: value }));
  const { judgements } = await verdictOn(oldCrd, newCrd, { objects: live, minor });
  return objects.flatMap(({ value, harmed, fate }, index) => {
    const naming = judgements.filter(
      ({ action, evidence }) => action === 'deny' && evidence?.objects.includes(`default/o${index}`),
    );
    const by = naming.map(({ finding }) => finding.rule.id);
    for (const rule of by) rules.add(rule);
    if (harmed === naming.length > 0) return [];
    return [
      JSON.stringify({
        fault: harmed ? 'missed harm' : 'false evidence',
        seed,
        by,
        before,
        after,
        value,
        fate,
      }),
    ];
  });
}

test(
  'the guard names exactly the objects that the API server would prune or reject',
  { timeout: 3_600_000 },
  async () => {
    const cases: Case[] = [];
    for (let seed = FIRST_SEED; cases.length < WANTED; seed += BATCH) {
      cases.push(
        ...(await observe(
          plane,
          Array.from({ length: BATCH }, (_, index) => seed + index),
        )),
      );
    }
    const rules = new Set<string>();
    const faults: string[] = [];
    for (const one of cases) faults.push(...(await disagreements(one, rules)));

    const objects = cases.flatMap((one) => one.objects);
    const harmed = objects.filter((object) => object.harmed).length;
    console.log(
      `${cases.length} cases, ${objects.length} objects, ${harmed} harmed, ${faults.length} disagreements`,
    );
    expect(faults.slice(0, 20).join('\n')).toBe('');
    // Agreement means little unless harm is common and of every kind that one schema can do.
    expect(harmed / objects.length).toBeGreaterThan(0.15);
    expect(rules.size, [...rules].join()).toBe(12);
  },
);
