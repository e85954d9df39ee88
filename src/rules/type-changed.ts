import type { Place } from '../schema/compare.ts';
import { sparingDefaults } from './shared/filled-in.ts';
import { narrowedTypes } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const typeChanged: Rule = {
  id: 'type-changed',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, versions }) {
    for (const version of versions) {
      for (const { probe, ...loss } of narrowedTypes(version.name, version)) {
        const prepare = sparingDefaults(before, probe.path as Place, probe.prepare);
        yield { ...loss, probe: { ...probe, prepare } };
      }
    }
  },
};
