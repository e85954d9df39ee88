// A copy is an object that has a saved one's name and another uid, whether a restore made it or someone else.
import type { KubeObject } from '../../../crd/types.ts';
import { coerce } from '../../../schema/coerce.ts';
import { ROOT } from '../../../schema/path.ts';
import { type JsonObject, sameJson } from '../../../util/json.ts';
import { isUnfinished } from './field-managers.ts';
import { fit } from './merge.ts';
import { contentOf } from './saved-object.ts';
import type { VersionView } from './views.ts';

/** As much of the saved content as a copy can hold. The paths of the rest are added to `homeless`. */
export function fitted(
  content: JsonObject,
  { slot, storageSlot }: VersionView,
  homeless: Set<string>,
): JsonObject {
  if (storageSlot) fit(content, storageSlot, ROOT, homeless);
  return fit(content, slot, ROOT, homeless) as JsonObject;
}

/** Whether an earlier run created the copy and was stopped before it had done the rest. */
export function isHalfCreated(content: JsonObject, copy: KubeObject, view: VersionView): boolean {
  const isStatusSaved = view.hasStatusSubresource && !lacksStatus(content, view);
  return (
    isUnfinished(copy.metadata) ||
    (isStatusSaved && lacksStatus(copy, view) && hasContent(copy, content, view))
  );
}

/** Whether it has no status but what defaults give. */
export function lacksStatus(object: JsonObject, { slot }: VersionView): boolean {
  return sameJson(object['status'], (coerce({}, slot) as JsonObject)['status']);
}

/** The status is not compared. */
export function hasContent(copy: KubeObject, content: JsonObject, { slot }: VersionView): boolean {
  const saved = coerce(content, slot) as JsonObject;
  return sameJson({ ...saved, status: null }, { ...contentOf(copy), status: null });
}
