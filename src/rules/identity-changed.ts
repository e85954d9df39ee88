import type { Rule } from './types.ts';

export const identityChanged: Rule = {
  id: 'identity-changed',
  kind: 'data',
  action: 'deny',
  advice:
    'Keep the scope and kind, or make a new CRD and copy the objects over. Recreating this one deletes them.',
  *onUpdate({ before: { spec: before }, after: { spec: after } }) {
    if (before.scope && after.scope && before.scope !== after.scope)
      yield { summary: `scope goes from ${before.scope} to ${after.scope}` };
    if (before.names.kind !== after.names.kind) {
      yield { summary: `kind goes from ${before.names.kind} to ${after.names.kind}` };
    }
  },
};
