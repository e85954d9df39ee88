import { setTimeout as sleep } from 'node:timers/promises';
import { fillEtcd } from '../test/harness/fill.ts';
import {
  type ControlPlane,
  crdPath,
  CRDS,
  eventually,
  objectOf,
  ok,
  startControlPlane,
  succeed,
  testCrd,
  testObject,
  waitUntilServed,
} from '../test/harness/index.ts';
import { writeChart } from '../test/helm/charts.ts';
import { installGuard, untilDecided } from './guarded.ts';
import { jsonSize, type Pair } from './inputs.ts';
import { elapsed, ms, ratio, summarize, table } from './measure.ts';

/** Helm must fit the chart and its manifest, compressed, in one Secret. */
const MAX_CHART_PAIR_BYTES = 2_500_000;
/** Lets the API server end what the last step began. The guard would wait for that too. */
const REST_MS = 3000;
const ROUNDS = 5;

async function onNewCluster<T>(work: (plane: ControlPlane) => Promise<T>): Promise<T> {
  const plane = await startControlPlane({ shared: false });
  return work(plane).finally(plane.stop);
}

/** Sets up a release, and returns what times one upgrade and its rollback. */
async function prepareRelease(plane: ControlPlane, pairs: Pair[], samples: string | undefined) {
  const [older, newer] = (['older', 'newer'] as const).map((side, index) => {
    const template = (crd: any) => JSON.stringify(crd).replaceAll('{{', '{{ "{{" }}');
    const files = Object.fromEntries(pairs.map((pair, at) => [`templates/${at}.yaml`, template(pair[side])]));
    return writeChart(plane.dir, { version: `${index + 1}.0.0`, files });
  });
  const helm = (...args: string[]) => succeed(plane.helm(4, [...args, '--namespace=default']));
  for (const { older: crd } of samples ? [] : pairs)
    await fillEtcd(
      plane,
      crd,
      Array.from({ length: 5 }, (_, index) => testObject(crd, `sample-${index}`)),
    );
  await helm('install', 'shop', older!);
  for (const pair of pairs) await waitUntilServed(plane, pair.older);
  if (samples) await succeed(plane.kubectl(['create', '-f', samples]));
  const rested = (...args: string[]) => sleep(REST_MS).then(() => elapsed(() => helm(...args)));
  return async () => [await rested('upgrade', 'shop', newer!), await rested('rollback', 'shop')];
}

export async function benchUpgrade(all: Pair[], samples: string | undefined, scale: number) {
  let room = MAX_CHART_PAIR_BYTES;
  const pairs = all.filter((pair) => (room -= jsonSize(pair)) >= 0);
  await onNewCluster((bare) =>
    onNewCluster(async (guarded) => {
      await installGuard(guarded);
      const sides = [
        await prepareRelease(bare, pairs, samples),
        await prepareRelease(guarded, pairs, samples),
      ];
      const rounds: number[][][] = [];
      while (rounds.length < ROUNDS * scale) rounds.push([await sides[0]!(), await sides[1]!()]);
      const row = table(
        `A chart with ${pairs.length} CRDs and objects`,
        'Helm',
        'No guard',
        'Guard and gate',
        'Ratio',
      );
      for (const [step, name] of ['upgrade', 'rollback'].entries()) {
        const [without, mine] = [0, 1].map(
          (side) => summarize(rounds.map((round) => round[side]![step]!)).median,
        );
        row(name, ms(without!), ms(mine!), ratio(mine!, without!));
      }
    }),
  );
}

/** Every other CRD loses a field, which the guard must look at. Every twentieth has an object that sets it. */
async function burst(plane: ControlPlane, amount: number, isGuarded: boolean) {
  const policy = { rules: { 'field-removed': 'deny-if-used' } };
  const guard = isGuarded ? await installGuard(plane, { policy }) : undefined;
  const crds = Array.from({ length: amount }, (_, index) =>
    testCrd({ group: `g${index % 25}.example.com`, kind: `Kind${index}` }),
  );
  const isHarmed = (index: number) => index % 20 === 0;
  for (const [index, crd] of crds.entries()) {
    await fillEtcd(plane, crd, [testObject(crd, 'one', isHarmed(index) ? { color: 'red' } : { size: 1 })]);
    await ok(plane.api('POST', CRDS, crd));
  }
  await eventually(() => waitUntilServed(plane, crds.at(-1)), { timeoutMs: 120_000 });
  await plane.restartApiServer();
  await guard?.waitUntilUp();
  // Both sides begin with an API server that has settled, and has served none of these objects.
  await sleep(REST_MS + 20 * amount);

  const counts = { retries: 0, failed: 0, wrong: 0 };
  async function update(crd: any, index: number) {
    const spec = objectOf(
      index % 2 ? { size: 'integer', color: 'string', more: 'string' } : { size: 'integer' },
    );
    const patch = { spec: { versions: testCrd({ spec }).spec.versions } };
    const { message, retries } = await untilDecided(() => plane.api('PATCH', crdPath(crd), patch));
    counts.retries += retries;
    if (message && !message.includes('denied the request')) counts.failed++;
    else if (isGuarded && (isHarmed(index) ? !message.includes('1 of 1 object') : message)) counts.wrong++;
  }
  const time = await elapsed(() => Promise.all(crds.map(update)));
  return { time, ...counts, peakMiB: guard?.peakMiB() };
}

export async function benchBurst(scale: number) {
  const amount = Math.ceil(500 * scale);
  const bare = await onNewCluster((plane) => burst(plane, amount, false));
  const { time, retries, failed, wrong, peakMiB } = await onNewCluster((plane) => burst(plane, amount, true));
  const columns = ['No guard', 'Guard', 'Ratio', 'Retries', 'Failed calls', 'Wrong verdicts', 'Peak MiB'];
  const row = table(`${amount} CRDs updated at once, on a cold API server`, ...columns);
  row(ms(bare.time), ms(time), ratio(time, bare.time), ...[retries, failed, wrong, peakMiB].map(String));
}
