import { fullestView } from '../../crd/views.ts';
import { coerce } from '../../schema/coerce.ts';
import type { Place } from '../../schema/compare.ts';
import { isolate, type Tightening } from '../../schema/constraints.ts';
import { formatPath } from '../../schema/path.ts';
import type { Slot } from '../../schema/slot.ts';
import type { Schema } from '../../schema/types.ts';
import { FREE_FORM } from '../../schema/value-types.ts';
import type { Harm } from '../messages/index.ts';
import type { RejectionMessage } from '../messages/schema.ts';
import type { Observation, Probe, Rule } from '../types.ts';

/** A change at one place that could make the API server reject an object. */
export interface Rejection extends Pick<
  Observation<RejectionMessage>,
  'message' | 'silent' | 'notEvaluated'
> {
  /** Appended to the place's path. */
  field?: string;
  harm?: Harm;
  prepare?: Probe['prepare'];
}

/**
 * Makes a rule out of a look at each changed place that has one of the `keywords`, before or after.
 * Only served versions validate anything.
 */
export function validationRule(
  id: string,
  keywords: readonly (keyof Schema)[],
  inspect: (place: Place) => Iterable<Rejection>,
): Rule {
  const wanted = new Set<string>(keywords);
  const hasKeyword = ({ schema }: Slot): boolean => {
    for (const keyword in schema) if (wanted.has(keyword)) return true;
    return false;
  };
  return {
    id,
    kind: 'validation',
    action: 'deny-if-used',
    *onUpdate(update) {
      for (const { name: version, after, changed } of update.versions) {
        if (!after.served) continue;
        const fullest = fullestView(update.before, update.after, version);
        for (const place of changed) {
          if (!hasKeyword(place.after) && !hasKeyword(place.before)) continue;
          // Only the version itself shows its own apiVersion.
          const view = !place.parent || place.step === 'apiVersion' ? version : fullest;
          for (const { field, harm = 'rejected', prepare, silent, ...rest } of inspect(place)) {
            yield {
              ...rest,
              version,
              path: formatPath(field === undefined ? place : { parent: place, step: field }),
              probe: prepare && { version: view, path: place, harm, prepare },
              // Declaring free-form content is reported once, by a data rule.
              silent: place.before.schema === FREE_FORM ? 'unless-used' : silent,
            };
          }
        }
      }
    },
  };
}

/** Affects the values that fail the new constraint after pruning and defaulting, and did not fail the old one. */
export function rejectedBy(place: Place, { change, before, after }: Tightening<RejectionMessage>): Rejection {
  return {
    message: change,
    async prepare({ validator }) {
      const [passedBefore, passesAfter] = await Promise.all([validator(before), validator(after)]);
      return (value) => !passesAfter(coerce(value, place.after)) && passedBefore(coerce(value, place.before));
    },
  };
}

/** A constraint that is no stricter can still reject what a new default adds to an object. */
export function* rejectedDefaults(
  place: Place,
  ...keywords: [keyof Schema, ...(keyof Schema)[]]
): Generator<Rejection> {
  const [before, after] = [place.before.schema, place.after.schema];
  if (!place.gainsDefault || after[keywords[0]] == null) return;
  const change = { key: 'default-conflicts', keyword: keywords[0] } as const;
  yield { ...rejectedBy(place, isolate(change, before, after, ...keywords)), silent: 'unless-used' };
}

/** The rejections of each constraint that `find` says is tighter at this place. */
export function rejections(
  place: Place,
  find: (before: Schema, after: Schema) => Iterable<Tightening>,
): Rejection[] {
  return Array.from(find(place.before.schema, place.after.schema), (found) => rejectedBy(place, found));
}
