import type { StaleCause } from './messages/helm.ts';
import type { Finding, Rule } from './types.ts';

/** Raised where a whole chart is in view: a stale `crds/` sends no request about the CRD. */
export const crdStale: Rule = {
  id: 'crd-stale',
  kind: 'notice',
  action: 'warn',
};

export function staleFinding(cause: StaleCause, applyArguments: string[] | undefined): Finding {
  return {
    rule: crdStale,
    message: { key: 'stale', cause },
    advice: applyArguments && { key: 'advise-apply', isHook: cause === 'hook', applyArguments },
  };
}
