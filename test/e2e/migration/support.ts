import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  installCrd,
  objectOf,
  objectPath,
  ok,
  type Reply,
  testCrd,
  testObject,
  testVersion,
  uniqueName,
  updateCrd,
} from '../../harness/index.ts';

export const SPEC = objectOf({ size: 'integer', color: 'string' });
const stateIn = (namespace: string) => `/api/v1/namespaces/${namespace}/configmaps/crd-guard-watermarks`;
export const STATE = stateIn('default');

/** A CRD with v1 as its storage version and v2 beside it, and objects named w0, w1 and so on. */
export async function widgets(
  plane: ControlPlane,
  amount: number,
  { v1 = SPEC, v2 = SPEC, ...options }: any = {},
) {
  const versions = [testVersion('v1', v1, { storage: true }), testVersion('v2', v2)];
  const crd = await installCrd(plane, testCrd({ versions, ...options }));
  const names = Array.from({ length: amount }, (_, index) => `w${index}`);
  await Promise.all(names.map((name, size) => createObject(plane, crd, name, { size })));
  return { crd, names };
}

/** Edits the spec in the cluster, and in `crd` too, so that paths made from it follow the storage version. */
export async function editSpec(plane: ControlPlane, crd: any, edit: (spec: any) => unknown) {
  edit(crd.spec);
  const reply = await updateCrd(plane, crd);
  await ok(reply);
  return reply;
}

export const switchTo = (plane: ControlPlane, crd: any, name: string) =>
  editSpec(plane, crd, ({ versions }) => versions.forEach((it: any) => (it.storage = it.name === name)));

export const dropV1 = (plane: ControlPlane, crd: any) =>
  editSpec(plane, crd, ({ versions }) => versions.shift());

export const touchSpec = (plane: ControlPlane, crd: any) =>
  editSpec(plane, crd, ({ names }) => (names.categories = [uniqueName('c')]));

export const handTrim = ({ api }: ControlPlane, crd: any, keep = 'v2', query = '') =>
  api('PATCH', `${crdPath(crd)}/status${query}`, { status: { storedVersions: [keep] } });

export const rewrite = ({ api }: ControlPlane, crd: any, names: string[]) =>
  Promise.all(names.map((name) => ok(api('PATCH', objectPath(crd, name), {}))));

export const storedVersions = async ({ api }: ControlPlane, crd: any) =>
  (await ok(api('GET', crdPath(crd)))).status.storedVersions;

/** The versions that etcd holds these objects in. */
export async function inEtcd(plane: ControlPlane, crd: any, names: string[]) {
  const versions = [];
  for (const name of names) versions.push(await plane.storedVersion(crd, name));
  return versions;
}

export const serverSideApply = (
  { api }: ControlPlane,
  crd: any,
  name: string,
  spec: object,
  version: string,
) =>
  api(
    'PATCH',
    `${objectPath(crd, name, { version })}?fieldManager=gitops&force=true`,
    testObject(crd, name, spec, { version }),
    {
      contentType: 'application/apply-patch+yaml',
    },
  );

export const readState = async ({ api }: ControlPlane, namespace = 'default') =>
  JSON.parse((await ok(api('GET', stateIn(namespace)))).data.state);

/** Waits until a guard has stored a watermark for the CRD's current generation. */
export function watermarked(plane: ControlPlane, crd: any, version = 'v1', namespace = 'default') {
  return eventually(async () => {
    const { uid, generation } = (await ok(plane.api('GET', crdPath(crd)))).metadata;
    const record = (await readState(plane, namespace))[uid];
    return record.generation === generation && (record.retired[version].watermark ?? false);
  });
}

/** Makes the CRD look as if nobody had written it for years, so that `migrate` has no write in flight to wait for. */
export async function backdate({ api }: ControlPlane, crd: any) {
  const { managedFields } = (await ok(api('GET', crdPath(crd)))).metadata;
  // The API server ignores a change of the times alone.
  for (const entry of managedFields)
    Object.assign(entry, { manager: uniqueName('old'), time: '2020-01-01T00:00:00Z' });
  await ok(api('PATCH', crdPath(crd), { metadata: { managedFields } }));
}

export async function refuseWritesThroughV1(plane: ControlPlane, crd: any, name: string) {
  const base = '/apis/admissionregistration.k8s.io/v1';
  const metadata = { name: crd.spec.group };
  const resourceRules = [
    { apiGroups: [crd.spec.group], apiVersions: ['v1'], resources: ['*'], operations: ['UPDATE'] },
  ];
  const validations = [{ expression: `object.metadata.name != '${name}'` }];
  const policy = { matchConstraints: { matchPolicy: 'Exact', resourceRules }, validations };
  await ok(plane.api('POST', `${base}/validatingadmissionpolicies`, { metadata, spec: policy }));
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  await ok(plane.api('POST', `${base}/validatingadmissionpolicybindings`, { metadata, spec: binding }));
  const path = `/apis/${crd.spec.group}/v1/namespaces/default/widgets/${name}?dryRun=All`;
  await eventually(async () => (await plane.api('PATCH', path, {})).status === 422);
}

export type Intercept = (
  method: string,
  url: string,
) => Promise<Partial<Reply> | void> | Partial<Reply> | void;

/** A kubeconfig that reaches the API server through `intercept`, which may hold a request or answer it. */
export async function startProxy(plane: ControlPlane, intercept: Intercept) {
  const { token } = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).users[0].user;
  const server = createServer((request, response) => {
    const { method = '', url = '', headers } = request;
    const relay = async () => {
      const reply = await intercept(method, url);
      if (reply) return response.writeHead(reply.status!, reply.headers).end();
      const options = { method, ca: plane.ca, headers: { ...headers, authorization: `Bearer ${token}` } };
      const upstream = httpsRequest(plane.url + url, options);
      const [[answer]] = await Promise.all([once(upstream, 'response'), pipeline(request, upstream)]);
      await pipeline(answer, response.writeHead(answer.statusCode, answer.headers));
    };
    relay().catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const kubeconfig = join(plane.dir, uniqueName('kubeconfig'));
  const cluster = { server: `http://127.0.0.1:${(server.address() as any).port}` };
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      clusters: [{ name: 'proxy', cluster }],
      users: [{ name: 'proxy', user: {} }],
      contexts: [{ name: 'proxy', context: { cluster: 'proxy', user: 'proxy' } }],
      'current-context': 'proxy',
    }),
  );
  return { kubeconfig };
}
