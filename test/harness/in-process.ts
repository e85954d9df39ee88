import { DEFAULT_POLICY } from '../../src/policy/policy.ts';
import { judge } from '../../src/review/judge.ts';
import { findInDeletion, findInUpdate } from '../../src/rules/index.ts';

/** Runs the rules without a server. With no `objects` it is as if there were no cluster; with no `after`, a deletion. */
export function verdictOn(before: any, after: any, { objects, minor, ...options }: any = {}) {
  const findings = after ? findInUpdate(before, after) : findInDeletion(before);
  const source = objects && {
    kubernetesMinor: async () => minor,
    async *pages() {
      yield { items: objects, remaining: 0 };
    },
  };
  return judge({ before, after, findings }, { policy: DEFAULT_POLICY, objects: source, ...options });
}
