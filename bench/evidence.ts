import { setTimeout as sleep } from 'node:timers/promises';
import { type ControlPlane, startGuard, testCrd, testReview } from '../test/harness/index.ts';
import { elapsed, ms, race, ratio, residentMiB, summarize, table } from './measure.ts';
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

export async function benchEvidence(plane: ControlPlane) {
  const guard = await startGuard({ plane });
  const review = async (crd: any, spec: object | null, timeout = '30s') => {
    const next = spec && testCrd({ group: crd.spec.group, spec });
    return JSON.stringify(
      await guard.review(testReview(crd, next, { dryRun: true }), `/validate?timeout=${timeout}`),
    );
  };

  const crd = await crdWithObjects(plane, 10_000);
  const row = table('Evidence over 10,000 objects', 'Change', 'Listing them', 'Review', 'Ratio');
  for (const [name, spec] of [...Object.entries(CHANGES), ['deletion', null] as const]) {
    async function mine() {
      const reply = await review(crd, spec);
      if (!reply.includes('10000 objects')) throw new Error(`not every object was counted: ${reply}`);
    }
    const times = await race({ list: () => listAll(plane, crd), mine }, { rounds: 7 });
    row(name, ms(times.list.median), ms(times.mine.median), ratio(times.mine.median, times.list.median));
  }

  const large = await crdWithObjects(plane, 100_000);
  const safe = testCrd();
  const largeRow = table(
    'Evidence over 100,000 objects',
    'Timeout',
    'Reply after',
    'Checked',
    'Peak MiB',
    'Small reviews, p99',
  );
  await listAll(plane, large);
  for (const timeout of ['30s', '5s']) {
    let reply: string | undefined;
    const scan = elapsed(async () => (reply = await review(large, CHANGES['a removed field'], timeout)));
    const small: number[] = [];
    while (reply === undefined) {
      small.push(await elapsed(() => guard.review(testReview(safe, safe))));
      await Promise.race([scan, sleep(10)]);
    }
    const checked = /of (\d+) objects/.exec(reply)?.[1] ?? '0';
    largeRow(
      timeout,
      ms(await scan),
      checked,
      String(residentMiB(guard.pid, 'VmHWM')),
      ms(summarize(small).p99),
    );
  }
  await guard.stop();
}
