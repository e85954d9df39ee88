import { owningChart, owningRelease } from '../crd/ownership.ts';
import type { Rule } from './types.ts';

export const ownerChanged: Rule = {
  id: 'owner-changed',
  kind: 'notice',
  action: 'warn',
  advice:
    'The old release still lists this CRD, and deletes it on uninstall unless its manifest has helm.sh/resource-policy: keep.',
  *onUpdate({ before, after }) {
    const [oldRelease, newRelease] = [owningRelease(before), owningRelease(after)];
    const [oldChart, newChart] = [owningChart(before)?.name, owningChart(after)?.name];
    if (oldRelease && newRelease && oldRelease !== newRelease) {
      yield { summary: `release ${newRelease} takes the CRD over from ${oldRelease}` };
    } else if (oldChart && newChart && oldChart !== newChart) {
      yield { summary: `chart ${newChart} takes the CRD over from ${oldChart}` };
    }
  },
};
