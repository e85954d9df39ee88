import { owningChart, owningRelease } from '../crd/ownership.ts';
import type { Observation, Rule } from './types.ts';

export const ownerChanged: Rule = {
  id: 'owner-changed',
  kind: 'notice',
  action: 'warn',
  advice:
    'While the old release lists this CRD, it can overwrite or delete it. Annotate the CRD with helm.sh/resource-policy=keep, and upgrade that release without it.',
  *onUpdate({ before, after }) {
    const [oldRelease, newRelease] = [owningRelease(before), owningRelease(after)];
    const [oldChart, newChart] = [owningChart(before)?.name, owningChart(after)?.name];
    if (oldRelease && newRelease && oldRelease !== newRelease) {
      yield { summary: `release ${newRelease} takes the CRD over from ${oldRelease}` };
    } else if (oldChart && newChart && oldChart !== newChart) {
      yield chartTakeover(oldChart, newChart);
    }
  },
};

export function chartTakeover(oldChart: string, newChart: string): Observation {
  return {
    summary: `chart ${newChart} takes the CRD over from ${oldChart}`,
    advice: 'Check that the other chart is meant, and that only one chart installs this CRD.',
  };
}
