import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  type ControlPlane,
  CRDS,
  ok,
  startControlPlane,
  succeed,
  testCrd,
  tool,
} from '../test/harness/index.ts';
import { command, elapsed, measuredCli, ms, race, ratio, table } from './measure.ts';
import { crdWithObjects, listAll, specSchema } from './objects.ts';

/** The usual size of a cluster, and ten times that. All objects are in one CRD. */
const SIZES = [
  { crds: 30, objects: 1000 },
  { crds: 300, objects: 10_000 },
];

export async function benchCommands(scale: number) {
  const row = table(
    'Commands on a cluster',
    'Command',
    'CRDs',
    'Objects',
    'Time',
    'Peak MiB',
    'Baseline',
    'Time / baseline',
  );
  for (const size of SIZES) {
    const [crds, objects] = [Math.ceil(size.crds * scale), Math.ceil(size.objects * scale)];
    const plane = await startControlPlane();
    let peak = '';
    const cli =
      (...args: string[]) =>
      async () => {
        peak = String((await measuredCli(plane, args, args[0] === 'check' ? [1] : [0])).peakMiB);
      };
    const report = (name: string, time: number, baselineName: string, baseline: number) =>
      row(
        name,
        String(crds),
        String(objects),
        ms(time),
        peak,
        `${baselineName}: ${ms(baseline)}`,
        ratio(time, baseline),
      );

    const all = [await crdWithObjects(plane, objects, 'v1beta1')];
    while (all.length < crds) all.push(await crdWithObjects(plane, 0));
    const file = join(plane.dir, 'next.json');
    const spec = specSchema((index) => (index > 0 ? { type: 'string' } : undefined));
    const items = all.map((crd) =>
      testCrd({
        group: crd.spec.group,
        versions: crd.spec.versions.map((version: any) => ({
          ...version,
          schema: testCrd({ spec }).spec.versions[0].schema,
        })),
      }),
    );
    writeFileSync(file, JSON.stringify({ kind: 'List', items }));

    async function list() {
      await ok(plane.api('GET', CRDS));
      for (const crd of all) await listAll(plane, crd);
    }
    for (const args of [['scan'], ['check', file]]) {
      const times = await race({ list, mine: cli(...args) }, { rounds: 5 });
      report(args[0]!, times.mine.median, 'listing', times.list.median);
    }
    const replaced = await replaceAll(plane, await crdWithObjects(plane, objects, 'v1beta1'));
    report('migrate', await elapsed(cli('migrate', all[0].metadata.name)), 'get and replace', replaced);
    await plane.stop();
  }
}

async function replaceAll(plane: ControlPlane, crd: any): Promise<number> {
  await succeed(plane.kubectl(['get', crd.metadata.name, '--field-selector=metadata.name=none']));
  const env = { KUBECONFIG: plane.kubeconfig, HOME: plane.dir };
  const pipeline = '"$0" get "$1" -A -o json | "$0" replace -f -';
  const kubectl = await tool('kubectl');
  return elapsed(() => command([0], 'sh', ['-c', pipeline, kubectl, crd.metadata.name], { env }));
}
