import type { Judgement } from '../../review/verdict.ts';
import { isDeletion } from '../../rules/crd-deleted.ts';
import { own } from '../../util/json.ts';

/** For the rules whose affected objects are not known to lose a value. */
const HARM_BY_RULE: Record<string, string> = {
  'stored-version-unmigrated': 'the migration of its objects is not proven',
  'stored-version-removed': 'this update drops a version that may still hold objects',
  'identity-changed': 'this update changes its scope or kind',
  'type-changed': 'this update would leave objects with values of the wrong type',
  'managed-fields-stale': 'this update would break server-side apply on objects',
  'objects-stranded': 'this update would strand objects in etcd',
  'internal-error': 'this change could not be judged',
};

/** What a CRD's denied findings, the worst first, are known to do. It claims no loss that no object shows. */
export function headline(denied: Judgement[]): string {
  const harmful = denied.filter(({ evidence }) => evidence?.affected);
  const unchecked = denied.filter(({ evidence }) => !evidence || evidence.blind);
  const loses = ({ finding: { rule } }: Judgement): boolean =>
    rule.kind === 'data' && !own(HARM_BY_RULE, rule.id);

  if (denied.some(({ finding }) => isDeletion(finding))) {
    if (harmful.length > 0) return 'deleting this CRD would lose data';
    return unchecked.length > 0
      ? 'deleting this CRD could lose data'
      : 'the policy forbids deleting this CRD';
  }
  if (harmful.some(loses)) return 'this update would lose data';
  if (harmful[0]?.finding.message.key === 'now-atomic')
    return "this update would let one manager's apply delete another's entries";
  const worst = (harmful[0] ?? unchecked[0] ?? denied[0])?.finding.rule;
  const known = own(HARM_BY_RULE, worst?.id ?? '');
  if (known && harmful.length + unchecked.length > 0) return known;
  if (harmful.length > 0) {
    return worst?.kind === 'validation'
      ? 'this update would make objects invalid'
      : 'this update would affect objects';
  }
  if (unchecked.some(loses)) return 'this update could lose data';
  if (unchecked.some(({ finding }) => finding.rule.kind === 'validation'))
    return 'this update could make objects invalid';
  const isRemoval = denied.some(({ finding }) => finding.rule.id === 'field-removed');
  return isRemoval ? 'a field leaves the API, though no object sets it' : 'the policy forbids this update';
}
