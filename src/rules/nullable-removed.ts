import { fullestView } from '../crd/views.ts';
import { lostNulls } from './shared/schema-loss.ts';
import type { Rule } from './types.ts';

export const nullableRemoved: Rule = {
  id: 'nullable-removed',
  kind: 'data',
  action: 'deny-if-used',
  *onUpdate({ before, after, versions }) {
    for (const version of versions) {
      for (const loss of lostNulls(fullestView(before, after, version.name), version)) {
        yield { ...loss, version: version.name, message: { key: 'not-nullable' } };
      }
    }
  },
};
