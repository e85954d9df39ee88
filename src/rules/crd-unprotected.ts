import { ownersOf } from '../crd/managed-fields.ts';
import { owningRelease, RESOURCE_POLICY } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import { anyObject } from './shared/any-object.ts';
import type { Rule } from './types.ts';

export const crdUnprotected: Rule = {
  id: 'crd-unprotected',
  kind: 'notice',
  action: 'warn',
  *onScan(crd) {
    const release = owningRelease(crd);
    const isKept = crd.metadata.annotations?.[RESOURCE_POLICY]?.trim().toLowerCase() === 'keep';
    if (!release || (isKept && !isKeptByHand(crd))) return;
    yield {
      message: { key: 'unprotected', release, isKeptByHand: isKept },
      probe: anyObject('would-go'),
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
