// What the guard looks for in a CRD after a change. Each gives a finding, or nothing when all is well.
import { wasWrittenUnder } from '../../crd/field-sets.ts';
import { createHiddenFieldFinder } from '../../crd/hidden-fields.ts';
import { wasTrimmedByOthers } from '../../crd/storage-record.ts';
import type { Crd } from '../../crd/types.ts';
import { convertsByWebhook, listableVersion, storedVersions } from '../../crd/versions.ts';
import { CouldNotLook, type ObjectSource } from '../../review/objects.ts';
import { fieldsHidden } from '../../rules/fields-hidden.ts';
import { objectsUnlistable } from '../../rules/objects-unlistable.ts';
import type { Finding } from '../../rules/types.ts';

/** A conversion webhook that takes this long over ten objects is of no use to any client. */
const FIRST_PAGE_MS = 10_000;
const NAMED_PATHS = 5;

/** Lists the objects in each served version. Throws when it cannot tell, as without the right to list. */
export async function findUnlistable(
  crd: Crd,
  objects: ObjectSource,
  stopping: AbortSignal,
): Promise<Finding | undefined> {
  const isConverted = convertsByWebhook(crd);
  // Only a trim lets a version go while objects are stored in it, and any one of them may be.
  const afterTrim = wasTrimmedByOthers(crd) ? listableVersion(crd)?.name : undefined;
  // A webhook is asked only about objects of other versions, and may fail on any one of them.
  const mayFailLater = (version: string): boolean =>
    version === afterTrim || (isConverted && storedVersions(crd).some((stored) => stored !== version));

  async function whyNot(version: string, inFull: boolean): Promise<string | undefined> {
    const slow = new AbortController();
    const timer = isConverted ? setTimeout(() => slow.abort(), FIRST_PAGE_MS) : undefined;
    const signal = AbortSignal.any([stopping, slow.signal]);
    try {
      for await (const _ of objects.pages(crd, {
        version,
        metadataOnly: true,
        firstFewMayDo: true,
        signal,
      })) {
        clearTimeout(timer);
        if (!inFull) break;
      }
      return undefined;
    } catch (error) {
      if (slow.signal.aborted) return 'the list failed: the conversion webhook does not answer';
      if (error instanceof CouldNotLook && error.kind === 'list-failed') return error.message;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  const versions = crd.spec.versions
    .filter(({ name, served }) => served && (isConverted || name === afterTrim))
    .map(({ name }) => name);
  // First pages come first, so that a long list in one version does not delay the report on another.
  let reasons = await Promise.all(versions.map((name) => whyNot(name, false)));
  if (!reasons.some(Boolean))
    reasons = await Promise.all(
      versions.map(async (name) => (mayFailLater(name) ? whyNot(name, true) : undefined)),
    );
  const failing = versions.filter((_, index) => reasons[index]);
  const reason = reasons.find(Boolean);
  if (reason === undefined) return undefined;
  const { service } = crd.spec.conversion?.webhook?.clientConfig ?? {};
  return {
    rule: objectsUnlistable,
    version: failing[0],
    message: { key: 'unlistable-after-change', versions: failing, reason },
    advice:
      isConverted && reason.includes('conversion webhook')
        ? { key: 'advise-mend-conversion', service: service && `${service.namespace}/${service.name}` }
        : { key: 'advise-put-version-back', crd: crd.metadata.name },
  };
}

/** Looks for values that the schema no longer shows, and that the next write of their object will erase. */
export async function findHidden(
  crd: Crd,
  objects: ObjectSource,
  signal: AbortSignal,
): Promise<Finding | undefined> {
  const version = listableVersion(crd)?.name;
  if (version === undefined) return undefined;
  // The paths go into Events and the history.
  const hiddenIn = createHiddenFieldFinder(crd, { declaredOnly: true });
  const paths = new Set<string>();
  let affected = 0;
  for await (const { items } of objects.pages(crd, {
    version,
    metadataOnly: true,
    firstFewMayDo: false,
    signal,
  })) {
    for (const object of items) {
      const hidden = wasWrittenUnder(crd, object) ? [] : hiddenIn(object.metadata);
      if (hidden.length > 0) affected++;
      for (const path of hidden) if (paths.size < NAMED_PATHS) paths.add(path);
    }
  }
  if (affected === 0) return undefined;
  return { rule: fieldsHidden, message: { key: 'hidden-unjudged', paths: [...paths].sort(), affected } };
}
