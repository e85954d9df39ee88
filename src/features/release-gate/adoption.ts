// When Helm is refused a CRD that it adopts, --atomic and Flux undo the release, which deletes all else that it adopted.
// The gate stops such a release before it starts. Where it is not asked, a saved change is the lesser harm.
import { marker, owningRelease } from '../../crd/ownership.ts';
import type { Crd } from '../../crd/types.ts';
import { type Verdict, waive } from '../../review/verdict.ts';

export function waiveUngatedAdoption(verdict: Verdict, skippedNamespaces: string[]): Verdict {
  const { crd, after } = verdict;
  const namespace = after && marker(after, 'meta.helm.sh/release-namespace');
  return namespace && skippedNamespaces.includes(namespace) && isAdoption(crd, after)
    ? waive(verdict, { by: 'adoption', reason: namespace })
    : verdict;
}

/** Helm makes this write, and has not written the CRD for this release before. */
function isAdoption(before: Crd, after: Crd): boolean {
  const earlier = writesByHelm(before);
  const isByHelm = writesByHelm(after).some((write) => !earlier.includes(write));
  return isByHelm && (earlier.length === 0 || owningRelease(before) !== owningRelease(after));
}

function writesByHelm({ metadata: { managedFields } }: Crd): string[] {
  return (Array.isArray(managedFields) ? managedFields : [])
    .filter((entry) => String(entry?.manager).includes('helm'))
    .map(({ manager, time }) => `${manager} ${time}`);
}
