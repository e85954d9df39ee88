import type { Crd } from '../crd/types.ts';
import { listableVersion } from '../crd/versions.ts';
import type { Policy } from '../policy/policy.ts';
import { type OwnersFate, pendingDeletion } from '../rules/deletion-pending.ts';
import { fieldsHidden, hiddenAt } from '../rules/fields-hidden.ts';
import type { Message } from '../rules/messages/index.ts';
import { objectsUnlistable } from '../rules/objects-unlistable.ts';
import type { BlindCause, ObjectPage, ObjectSource } from './objects.ts';
import { reviewChange } from './review-change.ts';
import type { Judgement, Verdict } from './verdict.ts';

/** Data that cannot be read now, then data that is about to go or that one command would delete, then trouble that is yet to come. */
const WORST_FIRST = [
  'objects-unlistable',
  'deletion-pending',
  'fields-hidden',
  'crd-unprotected',
  'stored-version-unmigrated',
  'objects-invalid',
  'managed-fields-stale',
];

/** Lower is worse. */
export function severity({ rule, action }: { rule: string; action: Judgement['action'] }): number {
  return (action === 'deny' ? 0 : WORST_FIRST.length) + WORST_FIRST.indexOf(rule);
}

/** The risks that a CRD already has, from one pass over its objects. */
export async function scanCrd(
  crd: Crd,
  source: ObjectSource,
  policy: Policy,
  owners?: OwnersFate,
): Promise<Verdict> {
  const main = listableVersion(crd)?.name;
  const { objects, hasObjects, close } = await peek(crd, main, source);
  const extraFindings = owners && [pendingDeletion(crd, owners)];
  const verdict = await reviewChange(
    { type: 'scan', before: crd, hasObjects, extraFindings },
    { policy, objects },
  ).finally(close);

  const isUnlistable = ({ finding }: Judgement): boolean => finding.rule.id === objectsUnlistable.id;
  const blind = verdict.judgements.filter((one) => isUnlistable(one) && one.evidence?.blind);
  const unlistable = blind.some(({ finding }) => finding.version === main)
    ? blind.filter(({ finding }) => finding.version === main)
    : blind;
  // Rare, so it is worth a second pass to name the objects of each path.
  const hidden = verdict.judgements.find(({ finding }) => finding.rule.id === fieldsHidden.id);
  const byPath = await reviewChange(
    { type: 'none', before: crd, extraFindings: hiddenAt(crd, hidden?.evidence?.names ?? []) },
    { policy, objects: source },
  );
  const judgements = [
    ...unlistable.map((one) => ({
      ...one,
      finding: { ...one.finding, advice: adviceFor(crd, one.evidence?.blind?.kind) },
    })),
    ...verdict.judgements
      .filter((one) => !isUnlistable(one) && one !== hidden)
      .map((one) => ({ ...one, finding: { ...one.finding, ...one.finding.afterProbe?.() } })),
    ...byPath.judgements,
  ];
  return { crd, judgements, examined: verdict.examined };
}

function adviceFor({ metadata }: Crd, cause: BlindCause | undefined): Message | undefined {
  if (cause === 'not-served') return { key: 'advise-serving' };
  return cause === 'forbidden' ? { key: 'advise-list-right', crd: metadata.name } : undefined;
}

interface Peeked {
  /** Goes on with the list that was begun. */
  objects: ObjectSource;
  hasObjects: boolean;
  close: () => Promise<unknown>;
}

/** Reads the first page ahead: most CRDs have no objects, and their schemas then need no work. */
async function peek(crd: Crd, version: string | undefined, source: ObjectSource): Promise<Peeked> {
  if (version === undefined) return { objects: source, hasObjects: false, close: async () => {} };
  const query = { version, metadataOnly: false, firstFewMayDo: false, signal: undefined };
  const pages = source.pages(crd, query)[Symbol.asyncIterator]();
  const first = pages.next();
  const hasObjects = await first.then(
    (page) => !page.done && (page.value.items.length > 0 || page.value.remaining !== 0),
    () => false,
  );
  async function* resume(): AsyncGenerator<ObjectPage> {
    for (let page = await first; !page.done; page = await pages.next()) yield page.value;
  }
  return {
    objects: {
      allObjects: source.allObjects,
      kubernetesMinor: () => source.kubernetesMinor(),
      pages: (_, wanted) =>
        wanted.version === version || !hasObjects ? resume() : source.pages(crd, wanted),
    },
    hasObjects,
    close: async () => pages.return?.(),
  };
}
