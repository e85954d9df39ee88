import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../test/differential/random.ts';
import { callEtcd } from '../test/harness/etcd.ts';
import { type ControlPlane, updateCrd } from '../test/harness/index.ts';
import { installGuard, untilDecided } from './guarded.ts';
import { elapsed, measuredCli, ms, ratio, table } from './measure.ts';
import { crdWithSpecs, listAll, specSchema, waitUntilCached, withSpec } from './objects.ts';
import { wipe } from './snapshots.ts';

const HARMED = 100;
/** Only the last objects break it, so nothing but a whole list gives the true verdict. */
const BOUNDED = specSchema((index) => ({ type: 'string', ...(index === 0 && { maxLength: 2 }) }));

function fill(plane: ControlPlane, sizes: number[], version?: string) {
  const specOf = (index: number) => ({
    field0: index < sizes.length - HARMED ? 'ok' : 'too long',
    field1: 'x'.repeat(sizes[index]!),
  });
  return crdWithSpecs(plane, sizes.length, specOf, version);
}

async function trueVerdict(plane: ControlPlane, crd: any): Promise<number> {
  const { message, retries } = await untilDecided(() => updateCrd(plane, withSpec(crd, BOUNDED)));
  if (!/ of \d+ objects \(default/.test(message)) throw new Error(`not the true verdict: ${message}`);
  return retries;
}

export async function benchManyObjects(plane: ControlPlane, scale: number) {
  const guard = await installGuard(plane);
  const amount = Math.ceil(500_000 * scale);
  // With its metadata, each is 1 KB.
  const crd = await fill(plane, Array(amount).fill(550));
  await waitUntilCached(plane, crd);
  const listing = await elapsed(() => listAll(plane, crd));
  let retries = 0;
  const deciding = await elapsed(async () => (retries = await trueVerdict(plane, crd)));
  const again = await elapsed(() => trueVerdict(plane, crd));
  const columns = ['Objects', 'Listing', 'Until decided', 'Ratio', 'Retries', 'Asked again', 'Peak MiB'];
  const row = table('Many objects of 1 KB, through the chart', ...columns);
  row(
    `${amount}`,
    ms(listing),
    ms(deciding),
    ratio(deciding, listing),
    `${retries}`,
    ms(again),
    `${guard.peakMiB()}`,
  );
}

/** Runs of tiny objects that end in runs of huge ones, which is the worst for sizing a page by the one before. */
function mixedSizes(bytes: number): number[] {
  const random = seededRandom(1);
  const sizes = Array<number>(50).fill(100);
  for (let left = bytes; left > 0;) {
    const huge = Array.from(
      { length: Math.ceil(Math.min(left, 500e6) / 800_000) },
      () => 600_000 + random.below(400_000),
    );
    const any = Array.from({ length: 50 }, () => 100 * 10 ** random.below(4));
    sizes.push(...huge, ...any, ...Array(1100).fill(100));
    left -= huge.length * 800_000;
  }
  return sizes;
}

export async function benchMixedSizes(plane: ControlPlane, scale: number) {
  const guard = await installGuard(plane);
  const sizes = mixedSizes(1e9 * scale);
  const crd = await fill(plane, sizes, 'v1beta1');
  await waitUntilCached(plane, crd);
  const megabytes = Math.round(sizes.reduce((sum, size) => sum + size) / 1e6);
  const row = table(`${megabytes} MB in objects of 100 bytes to 1 MB`, 'In', 'Time', 'Peak MiB');
  row('the guard', ms(await elapsed(() => trueVerdict(plane, crd))), `${guard.peakMiB()}`);

  async function measure(name: string, args: string[], statuses?: number[]) {
    let peak = 0;
    const time = await elapsed(async () => (peak = (await measuredCli(plane, args, statuses)).peakMiB));
    row(name, ms(time), `${peak}`);
  }
  const [manifest, snapshot] = [join(plane.dir, 'next.json'), join(plane.dir, 'all.snapshot')];
  const { name } = crd.metadata;
  writeFileSync(manifest, JSON.stringify(withSpec(crd, BOUNDED)));
  await measure('check', ['check', manifest], [1]);
  await measure('scan', ['scan', name], [0, 1]);
  await measure('snapshot save', ['snapshot', 'save', name, '--file', snapshot]);
  // Written three times over, the objects would not fit in etcd's 2 GB.
  const compactor = setInterval(() => void compact(plane).catch(() => {}), 5000).unref();
  await measure('migrate', ['migrate', name]);
  await wipe(plane, crd);
  await measure('restore', ['restore', '--file', snapshot]);
  clearInterval(compactor);
}

async function compact({ etcdUrl }: ControlPlane) {
  const { header } = await callEtcd(etcdUrl, 'range', { key: btoa('none') });
  await callEtcd(etcdUrl, 'compaction', { revision: header.revision });
}
