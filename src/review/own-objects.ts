// A Helm release that goes back takes its own objects with it: it rewrites or deletes them, right after their CRD.
import { sharesAt } from '../crd/field-sets.ts';
import { versionOf } from '../crd/managed-fields.ts';
import { owningRelease, RESOURCE_POLICY } from '../crd/ownership.ts';
import type { Crd, KubeObject, ManagedFieldsEntry } from '../crd/types.ts';
import { convertsByWebhook } from '../crd/versions.ts';
import type { Finding, Memory, Probe } from '../rules/types.ts';
import { lineage, type Path } from '../schema/path.ts';

export interface UpdateMemory extends Memory {
  /** The CRD's own release writes it, and none of the manifests that come with it sets what it prunes. */
  rewritesOwn?: boolean;
}

/** Helm's field manager is named after the program: `helm`, `helm-controller`, `terraform-provider-helm`. */
export const isHelm = ({ manager = '' }: ManagedFieldsEntry): boolean => /helm/i.test(manager);

/** The finding, with a probe that passes over the pruned values which the CRD's release takes back itself. */
export function exceptOwnValues(crd: Crd, finding: Finding): Finding {
  const { probe } = finding;
  if (!probe || (probe.harm !== 'set' && probe.harm !== 'present')) return finding;
  const prepare: Probe['prepare'] = async (tools) => {
    const test = await probe.prepare(tools);
    if (typeof test !== 'function') return test;
    return (value, object) => (object && isTakenBack(crd, probe, object) ? false : test(value, object));
  };
  return { ...finding, probe: { ...probe, prepare } };
}

function isTakenBack(crd: Crd, { path, version }: Probe, object: KubeObject): boolean {
  const release = owningRelease(object);
  if (!release || release !== owningRelease(crd)) return false;
  const { annotations, managedFields = [] } = object.metadata;
  if (annotations?.[RESOURCE_POLICY] === 'keep') return false;
  // A conversion webhook may give the value another path in the version that a manager wrote.
  const mayHaveMoved = (entry: ManagedFieldsEntry): boolean =>
    convertsByWebhook(crd) && versionOf(entry) !== version;
  const managers = managedFields.filter((entry) => manages(entry, path) || mayHaveMoved(entry));
  return managers.length > 0 && managers.every(isHelm);
}

/** An atomic list or map is owned whole, and nothing in it is named. */
function manages(entry: ManagedFieldsEntry, path: Path): boolean {
  const ownsWhole = (above: Path): boolean =>
    sharesAt(entry, above).some(({ fields }) => Object.keys(fields).length === 0);
  return sharesAt(entry, path).length > 0 || lineage(path).some(ownsWhole);
}
