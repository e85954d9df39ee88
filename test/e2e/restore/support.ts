import { join } from 'node:path';
import { callEtcd } from '../../harness/etcd.ts';
import {
  type ControlPlane,
  crdPath,
  eventually,
  objectPath,
  ok,
  runCli,
  succeed,
  uniqueName,
  updateCrd,
} from '../../harness/index.ts';

/** Stands for an integer past 2^53, in what tests send and in what they read from etcd. */
export const long = (digits: string) => `long:${digits}`;
export const wire = (body: unknown) => JSON.stringify(body).replace(/"long:(-?\d+)"/g, '$1');

export const JSON_PATCH = { contentType: 'application/json-patch+json' };

/** What a user does around a restore, on one control plane. */
export function userOf(getPlane: () => ControlPlane) {
  const api: ControlPlane['api'] = (method, path, body, options) =>
    getPlane().api(method, path, body === undefined ? body : wire(body), options);
  const cli = (args: string[], kubeconfig = getPlane().kubeconfig) =>
    runCli(args, { env: { KUBECONFIG: kubeconfig } });

  /** Every object of a CRD as etcd holds it, by `namespace/name`. */
  async function stored({ spec }: any): Promise<Record<string, any>> {
    const prefix = `/registry/${spec.group}/${spec.names.plural}`;
    const range = { key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) };
    const { kvs = [] } = await callEtcd(getPlane().etcdUrl, 'range', range);
    return Object.fromEntries(
      kvs.map(({ key, value }: any) => {
        const text = Buffer.from(value, 'base64')
          .toString()
          .replace(/(?<=[:,[])(-?\d{16,})(?=[,}\]])/g, '"long:$1"');
        return [atob(key).slice(prefix.length + 1), JSON.parse(text)];
      }),
    );
  }

  return {
    api,
    cli,
    stored,
    /** The same without what the API server sets, and with owners by name. */
    contents: async (crd: any) => {
      const objects = await stored(crd);
      for (const { metadata } of Object.values(objects)) {
        for (const key of ['uid', 'creationTimestamp', 'generation', 'managedFields']) delete metadata[key];
        for (const owner of metadata.ownerReferences ?? []) delete owner.uid;
      }
      return objects;
    },
    save: async (...crds: any[]) => {
      const file = join(getPlane().dir, uniqueName('snapshot'));
      await succeed(cli(['snapshot', 'save', ...crds.map(({ metadata }) => metadata.name), '--file', file]));
      return file;
    },
    /** The exit status, the report, and what it says about the objects of its first snapshot. */
    restore: async (file: string, ...flags: string[]) => {
      const { code, stdout, stderr } = await cli(['restore', '--file', file, '-o', 'json', ...flags]);
      if (!stdout) throw new Error(stderr);
      const report = JSON.parse(stdout);
      const objects = report.snapshots.flatMap((snapshot: any) => snapshot.objects);
      const said = Object.fromEntries(
        objects.map(({ name, outcome, notes }: any) => [name, [outcome, ...notes].join(': ')]),
      );
      return { code, report, said, counts: report.snapshots[0].counts };
    },
    /** Changes a CRD, and waits until the API server shows by an object's `.spec` that it goes by the change. */
    change: async (crd: any, name: string, isChanged: (spec: any) => boolean) => {
      await ok(updateCrd(getPlane(), crd));
      await eventually(async () => isChanged((await ok(api('GET', objectPath(crd, name)))).spec));
    },
    /** Any write takes the fields that the schema lacks out of etcd. This one leaves no other trace. */
    rewrite: async (crd: any, name: string) => {
      for (const touched of ['yes', null]) {
        const patch = { metadata: { labels: { touched } } };
        await ok(api('PATCH', `${objectPath(crd, name)}?fieldManager=toucher`, patch));
      }
    },
    deleteCrd: async (crd: any) => {
      await ok(api('DELETE', crdPath(crd)));
      await eventually(async () => (await api('GET', crdPath(crd))).status === 404);
    },
  };
}
