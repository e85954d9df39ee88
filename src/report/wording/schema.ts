import type { Route } from '../../crd/crossings.ts';
import type { LossMessage, RejectionMessage, SchemaMessage } from '../../rules/messages/schema.ts';
import type { Wording } from './wording.ts';

/** The constraints as a schema states them. `now` is empty for a schema that stands, and "now " for a change. */
function constraints(now: string): Wording<LossMessage | RejectionMessage> {
  return {
    pruned: () => 'would be pruned',
    'undeclared-pruned': () => 'undeclared fields would be pruned',
    'null-dropped': () => 'a null would be dropped',
    'type-narrowed': ({ from, to }) => (now ? `type goes from ${from} to ${to}` : `must be of type ${to}`),
    bound: ({ keyword, from, to, wasExclusive, isExclusive }) =>
      now
        ? `${keyword} goes from ${limit(from, wasExclusive)} to ${limit(to, isExclusive)}`
        : `must keep within ${keyword} ${limit(to, isExclusive)}`,
    enum: ({ values }) => `${now}allows only ${values.join(', ')}`,
    pattern: ({ pattern }) => `must ${now}match ${pattern}`,
    format: ({ format }) => `must ${now}have the format ${format}`,
    'number-format': ({ format }) => `must ${now}fit ${format}`,
    combinator: ({ combinator, schema }) => `must ${now}pass ${combinator} ${schema}`,
    unique: ({ keys }) => `items must ${now}be unique${keys.length > 0 ? ` by ${keys.join(', ')}` : ''}`,
    'not-nullable': () => (now ? 'can no longer be null' : 'cannot be null'),
    required: () => `is ${now}required`,
    'cel-rule': ({ rule }) => `${now ? 'new rule' : 'must pass the rule'} ${rule}`,
    'default-invalid': () => `must ${now}be set, as its schema rejects its new default`,
    'default-conflicts': ({ keyword }) => `a new default conflicts with ${keyword}`,
    'default-fails-rule': ({ rule }) => `a new default conflicts with the rule ${rule}`,
  };
}

function limit(value: number | null, isExclusive: boolean | undefined): string {
  return `${value ?? 'none'}${isExclusive ? ' (exclusive)' : ''}`;
}

const STANDING = constraints('');

const ROUTES: Record<Route, (target: string) => string> = {
  storage: (target) => `${target} becomes the storage version`,
  served: (target) => `${target} is newly served`,
  'conversion-off': () => 'conversion is turned off',
  declared: (target) => `${target} newly declares it`,
};

export const SCHEMA_WORDING: Wording<SchemaMessage> = {
  ...constraints('now '),
  'lost-between-versions': ({ loss, source, target, route }, word) =>
    `${word(loss)} on the way from ${source}, as ${ROUTES[route](target)}`,
  'rejected-between-versions': ({ constraint, target, route }, word) =>
    `${STANDING[constraint.key](constraint as never, word)}, and ${ROUTES[route](target)}`,
  'erased-by-write': ({ storage, through }) =>
    `${storage} stores it and ${through} lacks it, so any write through ${through} will erase it`,
  'now-atomic': () =>
    "becomes atomic, so one manager's apply will conflict, or delete the others' entries if forced",
  'advise-one-manager': () =>
    'Keep the list or map type, or first have one manager apply all the entries and the others none.',
  'already-invalid': ({ constraint }, word) => STANDING[constraint.key](constraint as never, word),
  'default-changed': ({ from, to }) => `default goes from ${from ?? 'none'} to ${to ?? 'none'}`,
  'keyword-changed': ({ keyword }) => `the keyword ${keyword} changes`,
};
