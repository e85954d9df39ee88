import { owningChart, owningRelease } from '../crd/ownership.ts';
import type { Observation, Rule } from './types.ts';

export const ownerChanged: Rule = {
  id: 'owner-changed',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ before, after }) {
    const [oldRelease, newRelease] = [owningRelease(before), owningRelease(after)];
    const [oldChart, newChart] = [owningChart(before)?.name, owningChart(after)?.name];
    if (oldRelease && newRelease && oldRelease !== newRelease) {
      yield { message: { key: 'taken-over', by: 'release', from: oldRelease, to: newRelease } };
    } else if (oldChart && newChart && oldChart !== newChart) {
      yield chartTakeover(oldChart, newChart);
    }
  },
};

export function chartTakeover(oldChart: string, newChart: string): Observation {
  return {
    message: { key: 'taken-over', by: 'chart', from: oldChart, to: newChart },
    advice: { key: 'advise-one-chart' },
  };
}
