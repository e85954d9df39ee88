import type { Rule } from './types.ts';

export const identityChanged: Rule = {
  id: 'identity-changed',
  kind: 'data',
  action: 'deny',
  *onUpdate({ before: { spec: before }, after: { spec: after } }) {
    if (before.scope && after.scope && before.scope !== after.scope)
      yield { message: { key: 'identity-changed', field: 'scope', from: before.scope, to: after.scope } };
    if (before.names.kind !== after.names.kind) {
      yield {
        message: { key: 'identity-changed', field: 'kind', from: before.names.kind, to: after.names.kind },
      };
    }
  },
};
