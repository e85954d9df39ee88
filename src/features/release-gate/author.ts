// Anyone who may create a Secret can send the gate a release. What it says and keeps must follow rights on CRDs.
import { forEachRequest } from '../../cluster/live-crds.ts';
import type { User } from '../../crd/types.ts';
import type { KubeClient } from '../../kube/client.ts';

export type Access = 'read' | 'write' | 'delete';

/** Whether the sender of a release has this access to a CRD or, with no name, to all of them. */
export type Rights = (access: Access, name?: string) => Promise<boolean>;

export class UnknownRights extends Error {}

export const ALL_RIGHTS: Rights = () => Promise.resolve(true);

const ACCESS_REVIEWS = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
/** Helm patches, or with `--force` replaces. */
const VERBS: Record<Access, string[]> = { read: ['get'], write: ['patch', 'update'], delete: ['delete'] };

/** Asks the API server. Someone with rights on all CRDs costs one request for each kind of access. */
export function rightsOf(
  client: KubeClient,
  { username, groups, uid, extra }: User & { uid?: unknown; extra?: unknown },
  deadline: () => AbortSignal,
): Rights {
  async function ask(access: Access, name?: string): Promise<boolean> {
    for (const verb of VERBS[access]) {
      const resource = { group: 'apiextensions.k8s.io', resource: 'customresourcedefinitions', verb, name };
      const body = { spec: { user: username, groups, uid, extra, resourceAttributes: resource } };
      const { status } = await client
        .request<{ status: { allowed: boolean } }>(ACCESS_REVIEWS, {
          method: 'POST',
          body,
          signal: deadline(),
        })
        .catch(() => {
          throw new UnknownRights('its SubjectAccessReview of your rights on CRDs failed');
        });
      if (status.allowed) return true;
    }
    return false;
  }
  const onAll: Partial<Record<Access, Promise<boolean>>> = {};
  return async (access, name) =>
    (await (onAll[access] ??= ask(access))) || (name !== undefined && ask(access, name));
}

/** The items to whose CRDs the sender has the access that each needs. */
export async function permitted<T extends { name: string }>(
  rights: Rights,
  items: T[],
  needs: (item: T) => Access,
): Promise<T[]> {
  const allowed = new Set<T>();
  await forEachRequest(items, async (item) => {
    if (await rights(needs(item), item.name)) allowed.add(item);
  });
  return items.filter((item) => allowed.has(item));
}

/** A release's record may be changed only by someone who could change its CRDs. */
export async function mayChangeRecord(rights: Rights, crds: string[]): Promise<boolean> {
  if (crds.length === 0) return rights('write');
  for (const name of crds) if (!(await rights('write', name))) return false;
  return true;
}
