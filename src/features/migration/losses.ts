import { createHiddenFieldFinder } from '../../crd/hidden-fields.ts';
import type { Crd, KubeObject, ObjectMeta } from '../../crd/types.ts';
import type { Policy } from '../../policy/policy.ts';
import type { ObjectSource } from '../../review/objects.ts';
import { reviewChange } from '../../review/review-change.ts';
import type { Verdict } from '../../review/verdict.ts';
import type { Finding } from '../../rules/types.ts';
import { versionLossy } from '../../rules/version-lossy.ts';
import { ROOT } from '../../schema/path.ts';
import { tryConversions, type TrialTools } from './trials.ts';

export interface LossCheck extends TrialTools {
  objects: ObjectSource;
  policy: Policy;
  /** Whether the migration will write this object. */
  isWritten: (metadata: ObjectMeta) => boolean;
}

/** More are reported together, with no path. */
const MAX_HIDDEN_PATHS = 20;

/**
 * Whether rewriting the objects would lose data, or nothing when none will be written. The policy and a token apply
 * as they do to any denial.
 */
export async function judgeRewrite(
  crd: Crd,
  through: string,
  check: LossCheck,
): Promise<Verdict | undefined> {
  const findHidden = createHiddenFieldFinder(crd);
  const hidden = new Set<string>();
  let isAnyWritten = false;
  const query = { version: through, metadataOnly: true, firstFewMayDo: false, signal: undefined };
  for await (const { items } of check.objects.pages(crd, query)) {
    for (const { metadata } of items.filter((object) => check.isWritten(object.metadata))) {
      isAnyWritten = true;
      for (const path of findHidden(metadata)) if (hidden.size <= MAX_HIDDEN_PATHS) hidden.add(path);
    }
  }
  if (!isAnyWritten) return undefined;

  const erased = (path?: string): Finding => ({
    rule: versionLossy,
    path,
    message: { key: 'hidden-erased' },
    advice: { key: 'advise-declare-hidden' },
    silent: 'if-unused',
    probe: {
      path: ROOT,
      harm: 'set',
      prepare: () => (object) => {
        const { metadata } = object as KubeObject;
        return check.isWritten(metadata) && findHidden(metadata).some((found) => found === (path ?? found));
      },
    },
  });
  const extraFindings = [
    ...(hidden.size > MAX_HIDDEN_PATHS ? [erased()] : [...hidden].map((path) => erased(path))),
    ...(await tryConversions(crd, through, check)),
  ];
  return reviewChange({ type: 'rewrite', before: crd, extraFindings }, check);
}
