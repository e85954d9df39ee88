import { shellWord } from './shared/commands.ts';
import type { Finding, Rule } from './types.ts';

/** Raised where a whole chart is in view: a stale `crds/` sends no request about the CRD. */
export const crdStale: Rule = {
  id: 'crd-stale',
  kind: 'notice',
  action: 'warn',
  advice: 'Helm does not upgrade crds/. Run `crd-guard apply` on the chart.',
};

const SUMMARIES = {
  differs: "differs from the chart's crds/, which `helm upgrade` will not apply",
  missing: "is in the chart's crds/ but not in the cluster, and `helm upgrade` will not create it",
  hook: 'is written by an install hook, which `helm upgrade` will not run',
  moved: "moves to the chart's crds/, so Helm will delete it and not create it again",
};

export function staleFinding(how: keyof typeof SUMMARIES, applyArguments: string[] | undefined): Finding {
  const command = applyArguments && `crd-guard apply ${applyArguments.map(shellWord).join(' ')}`;
  return {
    rule: crdStale,
    summary: SUMMARIES[how],
    advice:
      command &&
      `Helm does not upgrade ${how === 'hook' ? 'install hooks' : 'crds/'}. To check and apply them: ${command}`,
  };
}
