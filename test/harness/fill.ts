import { randomUUID } from 'node:crypto';
import type { ControlPlane } from './control-plane.ts';
import { callEtcd } from './etcd.ts';

/** etcd's limits on a transaction are 128 writes and 1.5 MiB. */
const MAX_WRITES = 125;
const MAX_BYTES = 1_400_000;

/** Writes namespaced objects straight into etcd, which is far quicker than through the API server. */
export async function fillEtcd({ etcdUrl }: ControlPlane, crd: any, objects: Iterable<any>) {
  const success: object[] = [];
  let bytes = 0;
  const flush = () => callEtcd(etcdUrl, 'txn', { success: success.splice(0) });
  for (const object of objects) {
    const stamps = { uid: randomUUID(), generation: 1, creationTimestamp: '2020-01-01T00:00:00Z' };
    const { namespace, name } = Object.assign(object.metadata, stamps);
    const value = Buffer.from(JSON.stringify(object));
    if (success.length === MAX_WRITES || bytes + value.length > MAX_BYTES) {
      await flush();
      bytes = 0;
    }
    bytes += value.length;
    const key = btoa(`/registry/${crd.spec.group}/${crd.spec.names.plural}/${namespace}/${name}`);
    success.push({ requestPut: { key, value: value.toString('base64') } });
  }
  await flush();
}
