import type { CrdUpdate } from '../../crd/update.ts';
import { fullestView } from '../../crd/views.ts';
import { coerce } from '../../schema/coerce.ts';
import type { Place } from '../../schema/compare.ts';
import { isolate, type Tightening } from '../../schema/constraints.ts';
import { formatPath, ITEMS } from '../../schema/path.ts';
import type { Slot } from '../../schema/slot.ts';
import type { Schema } from '../../schema/types.ts';
import { FREE_FORM } from '../../schema/value-types.ts';
import type { Harm } from '../messages/index.ts';
import type { RejectedBetween, RejectionMessage } from '../messages/schema.ts';
import type { Observation, Probe, Rule } from '../types.ts';
import { sparingDefaults } from './filled-in.ts';
import { actionOnReturn } from './on-return.ts';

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
 * Makes a rule out of a look at each changed place that has one of the `keywords`, before or after: within a
 * version, and from the storage version to one that its content newly meets. Only served versions validate anything.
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
  const concerns = (place: Place): boolean => hasKeyword(place.after) || hasKeyword(place.before);

  function* withinVersions({ before, after, versions }: CrdUpdate): Generator<Observation<RejectionMessage>> {
    for (const { name: version, after: next, changed } of versions) {
      if (!next.served) continue;
      const fullest = fullestView(before, after, version);
      for (const place of changed) {
        if (!concerns(place)) continue;
        // Only the version itself shows its own apiVersion.
        const view = !place.parent || place.step === 'apiVersion' ? version : fullest;
        for (const rejection of inspect(place)) {
          const spared = rejection.prepare && sparingDefaults(before, place, rejection.prepare);
          yield observe(rejection, spared, place, version, view);
        }
      }
    }
  }

  function* betweenVersions({
    before,
    after,
    crossings,
  }: CrdUpdate): Generator<Observation<RejectedBetween>> {
    for (const crossing of crossings) {
      const { source, target, route, changed } = crossing;
      if (!target.served || !source.storage) continue;
      for (const place of changed.filter(concerns)) {
        for (const rejection of inspect(place)) {
          const { prepare, message: constraint } = rejection;
          if (!prepare) continue;
          const converted = readAs(`${before.spec.group}/${target.name}`, place, prepare);
          const found = observe(rejection, converted, place, target.name, source.name);
          const message = {
            key: 'rejected-between-versions',
            constraint,
            target: target.name,
            route,
          } as const;
          yield {
            ...found,
            message,
            silent: found.silent ?? 'if-unused',
            actionOnReturn: actionOnReturn(crossing, after),
          };
        }
      }
    }
  }

  return {
    id,
    kind: 'validation',
    action: 'deny-if-used',
    *onUpdate(update) {
      yield* withinVersions(update);
      yield* betweenVersions(update);
    },
  };
}

function observe(
  { field, harm = 'rejected', silent, message, notEvaluated }: Rejection,
  prepare: Probe['prepare'] | undefined,
  place: Place,
  version: string,
  view: string,
): Observation<RejectionMessage> {
  return {
    message,
    notEvaluated,
    version,
    path: formatPath(field === undefined ? place : { parent: place, step: field }),
    probe: prepare && { version: view, path: place, harm, prepare },
    // Declaring free-form content is reported once, by a data rule.
    silent: place.before.schema === FREE_FORM ? 'unless-used' : silent,
  };
}

/** Conversion `None` changes an object's apiVersion and nothing else. */
function readAs(apiVersion: string, { parent, step }: Place, prepare: Probe['prepare']): Probe['prepare'] {
  if (parent && (parent.parent || step !== 'apiVersion')) return prepare;
  return async (tools) => {
    const test = await prepare(tools);
    if (typeof test !== 'function') return test;
    return (value, object) => test(parent ? apiVersion : { ...(value as object), apiVersion }, object);
  };
}

/** Affects the values that fail the new constraint after pruning and defaulting, and did not fail the old one. */
export function rejectedBy(place: Place, { change, before, after }: Tightening<RejectionMessage>): Rejection {
  return {
    message: change,
    async prepare({ validator }) {
      const [passedBefore, passesAfter] = await Promise.all([validator(before), validator(after)]);
      const needsEveryDigit = change.key === 'unique' || after.multipleOf != null;
      const { nullable, default: fallback } = place.after.schema;
      const dropsNull = !nullable && fallback == null && place.step !== ITEMS;
      return (value) => {
        if (value === null && dropsNull) return false;
        const isHarmed =
          !passesAfter(coerce(value, place.after)) && passedBefore(coerce(value, place.before));
        return isHarmed && needsEveryDigit && holdsRoundedInteger(value) ? undefined : isHarmed;
      };
    },
  };
}

/** An integer past 2^53 lost its last digits when the JSON was read. */
function holdsRoundedInteger(value: unknown): boolean {
  if (typeof value === 'object' && value !== null) return Object.values(value).some(holdsRoundedInteger);
  return Number.isInteger(value) && !Number.isSafeInteger(value);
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
