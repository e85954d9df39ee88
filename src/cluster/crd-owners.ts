import type { Crd, KubeObject, OwnerReference } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { KubeError } from '../kube/errors.ts';
import type { OwnersFate } from '../rules/deletion-pending.ts';

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** Tells whether the garbage collector is after a CRD. Undefined when it has no owner, or one that stays. */
export function createOwnerCheck(client: KubeClient): (crd: Crd) => Promise<OwnersFate | undefined> {
  // Hundreds of CRDs may share one owner.
  const answers = new Map<string, Promise<boolean | undefined>>();
  const ask = (owner: OwnerReference): Promise<boolean | undefined> => {
    const answer =
      answers.get(owner.uid) ??
      stays(client, owner).catch((error: unknown) => {
        if (error instanceof KubeError) return undefined;
        throw error;
      });
    answers.set(owner.uid, answer);
    return answer;
  };
  return async ({ metadata: { ownerReferences = [], deletionTimestamp } }) => {
    if (ownerReferences.length === 0 || deletionTimestamp) return undefined;
    const staying = await Promise.all(ownerReferences.map(ask));
    return staying.includes(true) ? undefined : staying.includes(undefined) ? 'unknown' : 'gone';
  };
}

async function stays(client: KubeClient, { apiVersion, kind, name, uid }: OwnerReference): Promise<boolean> {
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  const prefix = `${root}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
  const discovery = await client.find<Discovery>(prefix);
  const resource = discovery?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
  if (!resource) return false;
  // The collector cannot resolve a namespaced owner of a CRD, and leaves the CRD alone.
  if (resource.namespaced) return true;
  // A list, since that is the right that an account for scans has.
  const { items } = await client.request<{ items: KubeObject[] }>(`${prefix}/${resource.name}`, {
    query: { fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` },
  });
  // An owner that is deleted in the foreground waits for its dependents to go first.
  return items.some(
    ({ metadata }) => metadata.uid === uid && !metadata.finalizers?.includes('foregroundDeletion'),
  );
}
