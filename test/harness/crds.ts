import type { ControlPlane } from './control-plane.ts';
import { eventually } from './eventually.ts';
import { crdPath, CRDS, objectPath, testObject, type Place } from './fixtures.ts';
import { ok, type Reply } from './http.ts';

/** Waits until every served version can be listed and is in discovery, where kubectl and helm look. */
export async function waitUntilServed({ api }: ControlPlane, crd: any): Promise<void> {
  const headers = { accept: 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' };
  for (const { name: version } of crd.spec.versions.filter((it: any) => it.served)) {
    await eventually(async () => {
      await ok(api('GET', `${objectPath(crd, undefined, { version })}?limit=1`));
      const { items } = await ok(api('GET', '/apis', undefined, { headers }));
      const group = items.find((it: any) => it.metadata.name === crd.spec.group);
      const resources = group?.versions.find((it: any) => it.version === version)?.resources ?? [];
      return resources.some((it: any) => it.resource === crd.spec.names.plural);
    });
  }
  // Last, since polling a large CRD costs the API server much.
  await eventually(async () => {
    const { status } = await ok(api('GET', crdPath(crd)));
    return (status.conditions ?? []).some((it: any) => it.type === 'Established' && it.status === 'True');
  });
}

/** Creates a CRD, waits until it is served, and returns it as the cluster has it. */
export async function installCrd(plane: ControlPlane, crd: any): Promise<any> {
  await ok(plane.api('POST', CRDS, crd));
  await waitUntilServed(plane, crd);
  return ok(plane.api('GET', crdPath(crd)));
}

/**
 * Replaces a CRD's spec and merges in its labels and annotations. A denial is returned, not thrown.
 * The API server starts to use an accepted schema or storage version a moment after the reply.
 */
export function updateCrd({ api }: ControlPlane, crd: any, { dryRun = false } = {}): Promise<Reply> {
  return eventually(async () => {
    const live = await ok(api('GET', crdPath(crd)));
    const metadata = {
      ...live.metadata,
      labels: { ...live.metadata.labels, ...crd.metadata.labels },
      annotations: { ...live.metadata.annotations, ...crd.metadata.annotations },
    };
    const path = crdPath(crd) + (dryRun ? '?dryRun=All' : '');
    const reply = await api('PUT', path, { ...live, metadata, spec: crd.spec });
    // The API server's own status writes can get in between.
    return reply.status !== 409 && reply;
  });
}

/** Creates an object. In the first seconds of a CRD, the API server delays each create by 2 s. */
export function createObject(plane: ControlPlane, crd: any, name: string, spec?: unknown, place?: Place) {
  const create = () =>
    plane.api('POST', objectPath(crd, undefined, place), testObject(crd, name, spec, place));
  // A create that is held across a change of the CRD meets storage that has been shut down, and is not stored.
  return ok(create().then((reply) => (reply.status === 503 ? create() : reply)));
}
