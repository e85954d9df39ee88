import type { Rule } from './types.ts';

export const subresourceRemoved: Rule = {
  id: 'subresource-removed',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ versions }) {
    for (const { name, before, after } of versions) {
      if (!before.served || !after.served) continue;
      for (const subresource of ['status', 'scale'] as const) {
        if (before.subresources?.[subresource] && !after.subresources?.[subresource]) {
          yield { version: name, message: { key: 'subresource-removed', subresource } };
        }
      }
    }
  },
};
