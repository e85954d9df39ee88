// Writes the CRDs that Helm will not.
import type { Crd } from '../crd/types.ts';
import type { KubeClient } from '../kube/client.ts';
import { crdPath } from '../kube/paths.ts';
import { isObject, type JsonObject, own, sameJson } from '../util/json.ts';
import { waitUntil } from '../util/retry.ts';
import type { Step } from './plan.ts';
import { applyConfiguration, authoredPart, FIELD_MANAGER, leavesFieldsBehind } from './written.ts';

const POLL_MS = 100;

/** Applies a step's manifest server-side, and returns the API server's warnings. */
export async function writeCrd(client: KubeClient, step: Step, dryRun: boolean): Promise<string[]> {
  const { name, live, after } = step;
  const manifest = step.manifest as Crd;
  const query = { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined };
  const warnings: string[] = [];
  // Server-side apply cannot remove an earlier installer's fields, so one patch makes the whole judged change.
  if (live && after && leavesFieldsBehind(live, manifest)) {
    const body = mergePatch(authoredPart(live), authoredPart(after));
    warnings.push(...(await client.exchange(crdPath(name), { method: 'PATCH', query, body })).warnings);
    if (dryRun) return warnings;
  }
  const applied = await client.exchange(crdPath(name), {
    method: 'PATCH',
    contentType: 'application/apply-patch+yaml',
    query: { ...query, force: true },
    body: applyConfiguration(live, manifest),
  });
  return [...warnings, ...applied.warnings];
}

function mergePatch(from: JsonObject, to: JsonObject): JsonObject {
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  const changes = keys.flatMap((key) => {
    const [old, next] = [own(from, key), own(to, key)];
    if (sameJson(old, next)) return [];
    return [[key, isObject(old) && isObject(next) ? mergePatch(old, next) : (next ?? null)] as const];
  });
  return Object.fromEntries(changes);
}

/** Whether the API server serves the CRD under the names in its spec. */
export function isEstablished({ spec, status }: Crd): boolean {
  const accepted = (status as { acceptedNames?: unknown } | undefined)?.acceptedNames;
  const established = status?.conditions?.find(({ type }) => type === 'Established');
  return established?.status === 'True' && sameJson(accepted, spec.names);
}

export async function waitUntilEstablished(client: KubeClient, name: string, until: number): Promise<void> {
  let crd: Crd | undefined;
  const isDone = async (): Promise<boolean> =>
    isEstablished((crd = await client.request<Crd>(crdPath(name))));
  if (await waitUntil(isDone, { everyMs: POLL_MS, forMs: until - Date.now() })) return;
  const names = crd?.status?.conditions?.find(({ type }) => type === 'NamesAccepted');
  const cause = names?.status === 'False' ? `its names clash: ${names.message}` : 'time ran out';
  throw new Error(`${name} is applied but not established: ${cause}`);
}
