import { handovers } from './shared/status.ts';
import type { Rule } from './types.ts';

const SCALE_PATHS = ['specReplicasPath', 'statusReplicasPath', 'labelSelectorPath'] as const;

export const subresourceChanged: Rule = {
  id: 'subresource-changed',
  kind: 'notice',
  action: 'warn',
  *onUpdate(update) {
    for (const { from, to, hasStatus } of handovers(update)) {
      const [old, next] = [from.subresources, to.subresources];
      if (hasStatus && !old?.status && next?.status) {
        yield { version: to.name, message: { key: 'status-added' }, probe: hasStatus, silent: 'if-unused' };
      }
      if (from.name !== to.name || !old?.scale || !next?.scale) continue;
      for (const field of SCALE_PATHS) {
        const [was, is] = [old.scale[field], next.scale[field] ?? null];
        if (was && was !== is)
          yield { version: to.name, message: { key: 'scale-moved', field, from: was, to: is } };
      }
    }
  },
};
