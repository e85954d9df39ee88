import { DEFAULT_POLICY } from '../../src/policy/policy.ts';
import { reviewChange } from '../../src/review/review-change.ts';

/** Runs the rules without a server. With no `objects` it is as if there were no cluster; with no `after`, a deletion. */
export function verdictOn(before: any, after: any, { objects, minor, memory, ...options }: any = {}) {
  const source = objects && {
    kubernetesMinor: async () => minor,
    async *pages() {
      yield { items: objects, remaining: 0 };
    },
  };
  return reviewChange(
    { type: after ? 'update' : 'deletion', before, after, memory },
    { policy: DEFAULT_POLICY, objects: source, ...options },
  );
}
