// Holds the custom objects that come with a change against the CRDs that they will meet.
import { forEachRequest } from '../cluster/live-crds.ts';
import { objectName } from '../crd/objects.ts';
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { crdPath } from '../kube/paths.ts';
import type { Evidence } from '../review/inspector.ts';
import { manifestPruned, prunedPaths } from '../rules/manifest-pruned.ts';
import type { Finding } from '../rules/types.ts';
import { groupBy } from '../util/group-by.ts';
import { type Manifest, manifestsAmong } from './manifests.ts';
import type { Proposal, Step } from './plan.ts';

const MAX_PATHS = 50;
const MAX_NAMES = 5;

/** A CRD's group has a dot. */
const CUSTOM_API_VERSION = /^[a-z\d][a-z\d-]*\.[a-z\d.-]+\/[a-z][a-z\d-]*$/;

function isOf({ spec }: Crd, { apiVersion, kind }: Manifest): boolean {
  return kind === spec.names.kind && apiVersion.startsWith(`${spec.group}/`);
}

/** Steps for the cluster's other CRDs that prune one of the manifests, such as those in a subchart's `crds/`. */
export async function otherPruningCrds(
  proposal: Proposal,
  steps: Step[],
  client: KubeClient,
  deadline: (() => AbortSignal) | undefined,
): Promise<Step[]> {
  const planned = steps.flatMap(({ manifest, live }) => manifest ?? live ?? []);
  const strangers = manifestsAmong(proposal.objects).filter(
    (one) => CUSTOM_API_VERSION.test(one.apiVersion) && !planned.some((crd) => isOf(crd, one)),
  );
  const found = new Map<string, Step>();
  // This is only a warning, so a CRD that cannot be read gives none.
  const read = <T>(path: string): Promise<T | undefined> =>
    client.find<T>(path, { signal: deadline?.() }).catch(() => undefined);
  await forEachRequest([...groupBy(strangers, (one) => one.apiVersion)], async ([apiVersion, manifests]) => {
    const api = await read<{ resources?: { name: string; kind: string }[] }>(`/apis/${apiVersion}`);
    for (const { name: plural, kind } of api?.resources ?? []) {
      if (plural.includes('/') || !manifests.some((one) => one.kind === kind)) continue;
      const name = `${plural}.${apiVersion.split('/')[0]}`;
      const step: Step = { name, change: 'unchanged', live: await read<Crd>(crdPath(name)) };
      if (prunedManifests(proposal, step).size > 0) found.set(name, step);
    }
  });
  return [...found.values()].sort((a, b) => a.name.localeCompare(b.name));
}

/** A finding for each path that the step's CRD prunes, with the manifests that set it in place of live objects. */
export function prunedManifests({ objects, release }: Proposal, step: Step): Map<Finding, Evidence> {
  const { change, manifest, live, after } = step;
  const crd = change === 'create' ? manifest : change === 'update' ? after : live;
  if (!crd || change === 'delete') return new Map();
  const manifests = manifestsAmong(objects).filter((one) => isOf(crd, one));
  const losses = manifests.flatMap((one) => {
    const version = one.apiVersion.slice(crd.spec.group.length + 1);
    const namespace = crd.spec.scope === 'Cluster' ? undefined : one.metadata.namespace || release?.namespace;
    const name = objectName({ metadata: { name: String(one.metadata.name), namespace } });
    return [...prunedPaths(crd, version, one)].map((path) => ({ version, path, name }));
  });
  const byPlace = [...groupBy(losses, ({ version, path }) => `${version} ${path}`).values()];
  return new Map(
    byPlace.slice(0, MAX_PATHS).map((same) => [
      {
        rule: manifestPruned,
        version: same[0]?.version,
        path: same[0]?.path,
        message: { key: 'manifest-pruned', isStale: change === 'leave stale' },
      },
      {
        checked: manifests.length,
        affected: same.length,
        objects: same.slice(0, MAX_NAMES).map(({ name }) => name),
        undecided: 0,
      },
    ]),
  );
}
