import type { Crd } from '../crd/types.ts';
import { anyObject } from './shared/any-object.ts';
import type { Finding, Rule } from './types.ts';

/** Raised by a scan, which looks the owners up. */
export const deletionPending: Rule = {
  id: 'deletion-pending',
  kind: 'notice',
  action: 'warn',
};

/** `unknown`: an owner could not be looked up. */
export type OwnersFate = 'gone' | 'unknown';

/** The garbage collector deletes a CRD once all its owners are gone, and retries a refusal for ever. */
export function pendingDeletion({ metadata }: Crd, fate: OwnersFate): Finding {
  const owners = (metadata.ownerReferences ?? []).map(({ kind, name }) => `${kind} ${name}`);
  const advice = { key: 'advise-disown', crd: metadata.name } as const;
  return fate === 'gone'
    ? { rule: deletionPending, message: { key: 'owners-gone', owners }, advice, probe: anyObject('would-go') }
    : {
        rule: deletionPending,
        message: { key: 'has-owners', owners },
        advice: { key: 'advise-owner-right' },
        notEvaluated: 'an owner could not be looked up',
      };
}
