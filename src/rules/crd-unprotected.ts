import { ownersOf } from '../crd/managed-fields.ts';
import { owningRelease, RESOURCE_POLICY } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { anyObject } from './shared/any-object.ts';
import type { Rule } from './types.ts';

export const crdUnprotected: Rule = {
  id: 'crd-unprotected',
  kind: 'notice',
  action: 'warn',
  advice: "Annotate the CRD's template with helm.sh/resource-policy: keep, and upgrade the release.",
  *onScan(crd) {
    const release = owningRelease(crd);
    const isKept = crd.metadata.annotations?.[RESOURCE_POLICY]?.trim().toLowerCase() === 'keep';
    if (!release || (isKept && !isKeptByHand(crd))) return;
    const despite = isKept ? `, unless the chart too sets ${RESOURCE_POLICY}: it was added by hand` : '';
    yield {
      summary: `uninstalling the Helm release ${release} would delete this CRD${despite}`,
      probe: anyObject('with it go'),
      silent: 'unless-used',
    };
  },
};

/** An uninstall reads only the release's manifest, so an annotation that came from elsewhere protects nothing. */
function isKeptByHand({ metadata }: Crd): boolean {
  const annotators = ownersOf(metadata, 'metadata', 'annotations', RESOURCE_POLICY);
  const installers = ownersOf(metadata, 'spec', 'versions');
  return annotators.length > 0 && !annotators.some((name) => /helm/i.test(name) || installers.includes(name));
}
