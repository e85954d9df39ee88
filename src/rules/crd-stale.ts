import { shellWord } from './shared/commands.ts';
import type { Finding, Rule } from './types.ts';

/** Raised where a whole chart is in view: a stale `crds/` sends no request about the CRD. */
export const crdStale: Rule = {
  id: 'crd-stale',
  kind: 'notice',
  action: 'warn',
  advice: 'Helm does not upgrade crds/. Run `crd-guard apply` on the chart.',
};

export function staleFinding(isMissing: boolean, applyArguments: string[] | undefined): Finding {
  const command = applyArguments && `crd-guard apply ${applyArguments.map(shellWord).join(' ')}`;
  return {
    rule: crdStale,
    summary: isMissing
      ? "is in the chart's crds/ but not in the cluster, and `helm upgrade` will not create it"
      : "differs from the chart's crds/, which `helm upgrade` will not apply",
    advice: command && `Helm does not upgrade crds/. To check and apply them: ${command}`,
  };
}
