import { expect } from 'vitest';
import { parseExact, stringifyExact } from '../../../src/util/exact-json.ts';
import {
  type ControlPlane,
  crdPath,
  eventually,
  installCrd,
  objectOf,
  objectPath,
  ok,
  type Place,
  type Reply,
  runCli,
  succeed,
  testCrd,
  testObject,
  testVersion,
} from '../../harness/index.ts';

/** 2^63 - 1, which a JavaScript number rounds. */
export const LONG = 9223372036854775807n;

/** A CRD with a status subresource. Its next release, `withoutColor`, loses `.spec.color`. */
export function widgetCrd(options: object = {}, color: object | null = { type: 'string' }) {
  const spec = objectOf({ size: { type: 'integer', format: 'int64' }, ...(color && { color }) });
  const schema = { openAPIV3Schema: objectOf({ spec, status: objectOf({ phase: 'string' }) }) };
  return testCrd({
    ...options,
    versions: [testVersion('v1', spec, { storage: true, schema, subresources: { status: {} } })],
  });
}
export const withoutColor = ({ spec: { group, names, scope } }: any) =>
  widgetCrd({ group, kind: names.kind, scope }, null);

export const textOf = ({ status, body, warnings }: Reply): string =>
  [...(status < 300 ? [] : [body.message]), ...warnings].join('\n');
export const snapshotIn = (text: string) => /crd-guard restore (\S+)/.exec(text)?.[1];

/** Someone who loses data and gets it back, with kubectl and the CLI. */
export function userOf(plane: ControlPlane) {
  const cli = (...args: string[]) => runCli([...args, '--kubeconfig', plane.kubeconfig]);

  /** What etcd holds of a CRD's objects, without what the server sets. An owner's uid becomes whether it exists. */
  async function contents(...crds: any[]) {
    const objects: any[] = [];
    for (const { spec } of crds) {
      const prefix = `/registry/${spec.group}/${spec.names.plural}`;
      const body = JSON.stringify({ key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) });
      const reply: any = await (await fetch(`${plane.etcdUrl}/v3/kv/range`, { method: 'POST', body })).json();
      for (const { value } of reply.kvs ?? [])
        objects.push(parseExact(Buffer.from(value, 'base64').toString()));
    }
    const uids = new Set(objects.map(({ metadata }) => metadata.uid));
    return objects.map(({ metadata, ...rest }) => {
      const { name, namespace, labels, annotations, finalizers, deletionTimestamp } = metadata;
      const owners = metadata.ownerReferences?.map((owner: any) => ({ ...owner, uid: uids.has(owner.uid) }));
      return { name, namespace, labels, annotations, finalizers, deletionTimestamp, owners, ...rest };
    });
  }

  /** Creates an object with a label, an annotation and a status. */
  async function create(crd: any, name: string, spec: object, { namespace, ...metadata }: any = {}) {
    const place: Place = { namespace };
    const object = testObject(crd, name, spec, place);
    Object.assign(object.metadata, { labels: { tier: name }, annotations: { note: 'mine' }, ...metadata });
    await ok(plane.api('POST', objectPath(crd, undefined, place), stringifyExact(object)));
    return ok(plane.api('PATCH', `${objectPath(crd, name, place)}/status`, { status: { phase: 'Ready' } }));
  }

  /** Two objects with a colour, and one without. */
  async function populate(crd: any, metadata: object = {}) {
    await Promise.all([
      create(crd, 'red', { size: LONG, color: 'private-red' }, metadata),
      create(crd, 'blue', { size: 2, color: 'private-blue' }, metadata),
      create(crd, 'plain', { size: 3 }, metadata),
    ]);
    await eventually(async () =>
      textOf(await removeColor(crd, '?dryRun=All')).includes('set in 2 of 3 objects'),
    );
  }

  /** Runs the `kubectl annotate` command that a denial gives. */
  const follow = (denial: string) =>
    succeed(plane.kubectl(/kubectl (annotate .*--overwrite)/.exec(denial)![1]!.split(' ')));
  const removeColor = (crd: any, query = '') =>
    plane.api('PATCH', crdPath(crd) + query, { spec: withoutColor(crd).spec });

  return {
    cli,
    contents,
    create,
    populate,
    follow,
    removeColor,
    async used(crd = widgetCrd()) {
      const live = await installCrd(plane, crd);
      await populate(live);
      return live;
    },
    allowRemoval: async (crd: any) => follow(textOf(await removeColor(crd))),
    snapshotsOf: async (crd: any): Promise<any[]> =>
      JSON.parse((await succeed(cli('snapshot', 'list', '--crd', crd.metadata.name, '-o', 'json'))).stdout)
        .snapshots,
    waitUntilGone: (path: string) => eventually(async () => (await plane.api('GET', path)).status === 404),
    /** Writes each object, which is when etcd loses a field that the schema has dropped. */
    async pruneColor(crd: any) {
      await eventually(async () => {
        for (const { name, namespace } of await contents(crd)) {
          const path = objectPath(crd, name, { namespace });
          for (const touch of ['yes', null])
            await ok(plane.api('PATCH', path, { metadata: { labels: { touch } } }));
        }
        expect(stringifyExact(await contents(crd))).not.toContain('"color"');
      });
    },
    restore: (...ids: (string | undefined)[]) => succeed(cli('restore', ...ids.map(String))),
  };
}
