import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callEtcd } from '../test/harness/etcd.ts';
import { type ControlPlane, crdPath, eventually, ok, tool } from '../test/harness/index.ts';
import { command, elapsed, measuredCli, ms, race, ratio, table } from './measure.ts';
import { crdWithObjects, listAll } from './objects.ts';

/** The last size only shows that memory stays flat: kubectl would take many minutes for it. */
export async function benchSnapshots(plane: ControlPlane, scale = 1) {
  const sizes = [10_000, 100_000].map((size) => Math.ceil(size * scale));
  const row = table('Snapshots', 'Command', 'Objects', 'Time', 'Peak MiB', 'Baseline', 'Time / baseline');
  for (const objects of sizes) {
    const env = { KUBECONFIG: plane.kubeconfig, HOME: plane.dir };
    let peak = 0;
    async function cli(...args: string[]) {
      const { stdout, peakMiB } = await measuredCli(plane, args);
      peak = peakMiB;
      return stdout;
    }
    const report = (name: string, time: number, baselineName: string, baseline?: number) =>
      row(
        name,
        String(objects),
        ms(time),
        String(peak),
        baseline ? `${baselineName}: ${ms(baseline)}` : '',
        baseline ? ratio(time, baseline) : '',
      );

    const crd = await crdWithObjects(plane, objects);
    let saves = 0;
    const file = () => join(plane.dir, `${objects}-${saves}.snapshot`);
    const save = () => {
      saves++;
      return cli('snapshot', 'save', crd.metadata.name, '--file', file());
    };
    const times = await race({ list: () => listAll(plane, crd), save }, { rounds: 3 });
    report('snapshot save --file', times.save.median, 'listing', times.list.median);
    const inSecrets = await elapsed(() => cli('snapshot', 'save', crd.metadata.name, '--namespace=default'));
    report('snapshot save', inSecrets, 'listing', times.list.median);

    let created: number | undefined;
    if (objects === sizes[0]) {
      const manifests = join(plane.dir, 'objects.json');
      const { items } = JSON.parse(await cli('snapshot', 'export', '--file', file(), '-o', 'json'));
      writeFileSync(manifests, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: items.slice(1) }));
      await wipe(plane, crd);
      const kubectl = await tool('kubectl');
      created = await elapsed(() => command([0], kubectl, ['create', '-f', manifests], { env }));
    }
    await wipe(plane, crd);
    let stdout = '';
    const restored = await elapsed(async () => (stdout = await cli('restore', '--file', file())));
    if (!stdout.includes(`Restored ${objects} objects.`))
      throw new Error(`not all were restored:\n${stdout}`);
    report('restore', restored, 'kubectl create -f', created);
    await wipe(plane, crd);
  }
}

/** Removes the objects in etcd, which is far quicker, and leaves the CRD, so that both contenders find it established. */
export async function wipe(plane: ControlPlane, crd: any) {
  const prefix = `/registry/${crd.spec.group}/widgets`;
  await callEtcd(plane.etcdUrl, 'deleterange', { key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) });
  const path = `/apis/${crd.spec.group}/v1/widgets?limit=1`;
  await eventually(async () => (await ok(plane.api('GET', path))).items.length === 0, { timeoutMs: 300_000 });
  // The API server delays each create in a CRD's first 5 s.
  const { metadata } = await ok(plane.api('GET', crdPath(crd)));
  await eventually(() => Date.now() > Date.parse(metadata.creationTimestamp) + 7000);
}
