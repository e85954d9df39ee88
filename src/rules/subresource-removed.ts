import { handovers } from './shared/status.ts';
import type { Rule } from './types.ts';

export const subresourceRemoved: Rule = {
  id: 'subresource-removed',
  kind: 'notice',
  action: 'warn',
  *onUpdate(update) {
    for (const { from, to, hasStatus } of handovers(update)) {
      const isSameVersion = from.name === to.name;
      if (from.subresources?.status && !to.subresources?.status) {
        const message = { key: 'subresource-removed', subresource: 'status' } as const;
        yield {
          version: to.name,
          message,
          probe: hasStatus,
          silent: isSameVersion ? undefined : 'unless-used',
        };
      }
      if (isSameVersion && from.subresources?.scale && !to.subresources?.scale) {
        yield { version: to.name, message: { key: 'subresource-removed', subresource: 'scale' } };
      }
    }
  },
};
