import { followObject, type Running } from '../kube/follow.ts';
import { listPages } from '../kube/list.ts';
import { CRDS_PATH } from '../kube/paths.ts';
import { Reconciler } from '../kube/reconciler.ts';
import { rest } from '../util/retry.ts';
import type { CrdWatch } from './crd-watch.ts';

interface ClusterRole {
  metadata: { resourceVersion: string };
  rules: { apiGroups?: string[]; resources?: string[]; resourceNames?: string[]; verbs: string[] }[] | null;
}

const ROLES_PATH = '/apis/rbac.authorization.k8s.io/v1/clusterroles';
const RESYNC_MS = 30_000;
const VERBS = ['list', 'watch'];
/** A replica of an earlier release takes `watch` away again at once, for as long as a rollout lasts. */
const REGRANT_GAP_MS = 2000;

/** Kubernetes' own groups that have a dot. The chart's admission policy refuses a role that names one. */
export const BUILT_IN_GROUPS = [
  'admissionregistration.k8s.io',
  'apiextensions.k8s.io',
  'apiregistration.k8s.io',
  'authentication.k8s.io',
  'authorization.k8s.io',
  'certificates.k8s.io',
  'coordination.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'flowcontrol.apiserver.k8s.io',
  'internal.apiserver.k8s.io',
  'networking.k8s.io',
  'node.k8s.io',
  'rbac.authorization.k8s.io',
  'resource.k8s.io',
  'scheduling.k8s.io',
  'storage.k8s.io',
  'storagemigration.k8s.io',
];

/** Whether the right to list an API group is on its way. A review of a new CRD can arrive before it. */
export type ExpectGrant = (group: string) => boolean;

/**
 * Keeps a ClusterRole at `list` and `watch` on the API groups that have CRDs, since RBAC cannot say "all but Secrets".
 * `firstAttempt` resolves once that has succeeded or failed.
 */
export function maintainReaderRole(
  running: Running,
  crds: CrdWatch,
  name: string,
): { expectGrant: ExpectGrant; firstAttempt: Promise<void> } {
  const { client, log } = running;
  const path = `${ROLES_PATH}/${encodeURIComponent(name)}`;
  let granted: string[] = [];
  let listedAt = -Infinity;
  let regrantedAt = -Infinity;

  const pass = async (signal: AbortSignal): Promise<void> => {
    const role = await client.request<ClusterRole>(path, { signal });
    granted = grantedGroups(role);
    const watched = groupsOf(crds.names());
    let wanted = [...new Set([...granted, ...watched])].sort();
    // The watch may lag another replica's, so a group goes only on a list made after the role was read.
    const mayHaveUnused = wanted.length > watched.length && Date.now() - listedAt >= RESYNC_MS;
    if (listedAt === -Infinity || mayHaveUnused) {
      wanted = groupsOf(await listCrdNames(running, signal));
      listedAt = Date.now();
    }
    const rules = wanted.length > 0 ? [{ verbs: VERBS, apiGroups: wanted, resources: ['*'] }] : null;
    if (wanted.join() === granted.join() && (role.rules?.length ?? 0) === (rules?.length ?? 0)) {
      if (!rules || role.rules?.[0]?.verbs.join() === VERBS.join()) return;
      await rest(Math.max(0, regrantedAt + REGRANT_GAP_MS - Date.now()), signal);
      regrantedAt = Date.now();
    }
    const body = { metadata: { resourceVersion: role.metadata.resourceVersion }, rules };
    await client.request(path, { method: 'PATCH', body, signal });
    granted = wanted;
    log.info({ clusterRole: name, groups: wanted.length }, 'updated the API groups that the guard may list');
  };

  const reconciler = new Reconciler(running, `maintain ClusterRole ${name}`, pass);
  void followObject(running, ROLES_PATH, name, () => reconciler.wake());
  crds.subscribe({
    changed(crd) {
      if (groupsOf([crd.name]).some((group) => !granted.includes(group))) reconciler.wake();
    },
    deleted() {},
  });
  return {
    expectGrant: (group) => isCustomGroup(group) && !reconciler.isRefused(),
    firstAttempt: reconciler.start(RESYNC_MS),
  };
}

async function listCrdNames({ client }: Running, signal: AbortSignal): Promise<string[]> {
  const names: string[] = [];
  for await (const { items } of listPages(client, CRDS_PATH, { metadataOnly: true, signal })) {
    names.push(...items.map(({ metadata }) => metadata.name));
  }
  return names;
}

function grantedGroups({ rules }: ClusterRole): string[] {
  const own = rules?.find(
    ({ verbs, resources, resourceNames }) =>
      ['list', VERBS.join()].includes(verbs.join()) && resources?.join() === '*' && !resourceNames,
  );
  return own?.apiGroups?.every(isCustomGroup) ? own.apiGroups : [];
}

function isCustomGroup(group: string): boolean {
  return group.includes('.') && !BUILT_IN_GROUPS.includes(group);
}

/** A CRD's name is its plural, a dot, and its group. */
function groupsOf(crdNames: Iterable<string>): string[] {
  const groups = [...crdNames].map((name) => name.slice(name.indexOf('.') + 1));
  return [...new Set(groups)].filter(isCustomGroup).sort();
}
