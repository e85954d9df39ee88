import { randomUUID } from 'node:crypto';
import { type ControlPlane, startGuard, testCrd, testReview } from '../test/harness/index.ts';
import { ms, race, ratio, table } from './measure.ts';
import { crdWithObjects, listAll, specSchema } from './objects.ts';

const STRING = { type: 'string' };
const CHANGES = {
  'a removed field': specSchema((index) => (index > 0 ? STRING : undefined)),
  '20 new bounds and 5 patterns': specSchema((index) => ({
    ...STRING,
    maxLength: 63,
    ...(index < 5 && { pattern: '^[a-z0-9-]+$' }),
  })),
  'a CEL rule': {
    ...specSchema(),
    'x-kubernetes-validations': [{ rule: "self.field1.startsWith('value') && self.field2 != self.field3" }],
  },
};

export async function benchEvidence(plane: ControlPlane, scale: number) {
  const amount = Math.ceil(10_000 * scale);
  const guard = await startGuard({ plane });
  const review = async (crd: any, spec: object | null) => {
    const next = spec && testCrd({ group: crd.spec.group, spec });
    // A state of the CRD that the guard has not seen, so that it has no result to share.
    const before = { ...crd, metadata: { ...crd.metadata, uid: randomUUID() } };
    return JSON.stringify(
      await guard.review(testReview(before, next, { dryRun: true }), '/validate?timeout=30s'),
    );
  };

  const crd = await crdWithObjects(plane, amount);
  const row = table(`Evidence over ${amount} objects`, 'Change', 'Listing them', 'Review', 'Ratio');
  for (const [name, spec] of [...Object.entries(CHANGES), ['deletion', null] as const]) {
    async function mine() {
      const reply = await review(crd, spec);
      if (!reply.includes(`${amount} objects`)) throw new Error(`not every object was counted: ${reply}`);
    }
    const times = await race({ list: () => listAll(plane, crd), mine }, { rounds: 7 });
    row(name, ms(times.list.median), ms(times.mine.median), ratio(times.mine.median, times.list.median));
  }
  await guard.stop();
}
