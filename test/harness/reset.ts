import { setTimeout as sleep } from 'node:timers/promises';
import { loopbackCertificate } from './certificate.ts';
import { callEtcd } from './etcd.ts';
import { eventually } from './eventually.ts';
import { httpsClient, ok } from './http.ts';
import type { Servers } from './servers.ts';

/** What the API server writes by itself, some of it after it has reported ready. */
const HOUSEKEEPING = new RegExp(
  `^/registry/(${[
    'ranges/',
    'leases/kube-system/apiserver-',
    'configmaps/kube-system/(extension-apiserver|kube-apiserver)-',
    'namespaces/kube-node-lease$',
    'services/specs/default/kubernetes$',
    'servicecidrs/kubernetes$',
    'ipaddresses/.*\\.1$',
  ].join('|')})`,
);

/** With more than this to delete, a new start is cheaper. */
const MOST_KEYS = 1000;

/** The API server reloads admission policies once a second, and no request shows when it has. */
const POLICY_RELOAD_MS = 1500;

/**
 * Notes what a new control plane holds, and returns a function that deletes all else. That goes straight
 * to etcd, past webhooks and finalizers. It returns false if the plane cannot be made as good as new.
 */
export async function prepareReset({ url, etcdUrl, adminToken }: Servers['address']) {
  /** The revision of each key. */
  async function contents(): Promise<Map<string, string>> {
    const range = { key: btoa('/registry/'), range_end: btoa('/registry0'), keys_only: true };
    const { kvs } = await callEtcd(etcdUrl, 'range', range);
    const entries: [string, string][] = kvs.map((it: any) => [atob(it.key), it.mod_revision]);
    return new Map(entries.filter(([key]) => !HOUSEKEEPING.test(key)));
  }
  async function groups(): Promise<string> {
    const client = httpsClient(url, loopbackCertificate().cert, adminToken);
    const list = await ok(client.send('GET', '/apis')).finally(client.close);
    return list.groups.map(({ name }: any) => name).join();
  }
  const [original, originalGroups] = await Promise.all([contents(), groups()]);

  return async function reset(): Promise<boolean> {
    const current = await contents();
    const isIntact = [...original].every(([key, revision]) => current.get(key) === revision);
    if (!isIntact || current.size - original.size > MOST_KEYS) return false;
    // Again until nothing is left, since the API server puts an APIService back while it still sees its CRD.
    await eventually(
      async () => {
        const added = [...(await contents()).keys()].filter((key) => !original.has(key));
        for (const key of added) await callEtcd(etcdUrl, 'deleterange', { key: btoa(key) });
        return added.length === 0 && (await groups()) === originalGroups;
      },
      { timeoutMs: 5000 },
    );
    await sleep(POLICY_RELOAD_MS);
    return (await contents()).size === original.size;
  };
}
