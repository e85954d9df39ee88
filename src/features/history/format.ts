import { Ajv } from 'ajv';
import type { StateFormat } from '../../cluster/state.ts';
import { isObject } from '../../util/json.ts';
import type { History } from './types.ts';

const STRING = { type: 'string' };
const COUNT = { type: 'integer', minimum: 0 };
const TIME = { type: 'string', pattern: '^\\d{4}-\\d\\d-\\d\\dT[\\d:.]+Z$' };

const object = (required: object, optional: object = {}): object => ({
  type: 'object',
  required: Object.keys(required),
  properties: { ...required, ...optional },
});
const listOf = (items: object): object => ({ type: 'array', items });

const ENTRY = object(
  {
    crd: STRING,
    rule: STRING,
    message: object({ key: STRING }),
    users: listOf(STRING),
    denied: COUNT,
    wouldDeny: COUNT,
    firstSeen: TIME,
    lastSeen: TIME,
  },
  {
    version: STRING,
    path: STRING,
    folded: COUNT,
    objects: COUNT,
    allowed: COUNT,
    reported: COUNT,
    snapshot: STRING,
    passages: listOf(object({ by: STRING, user: STRING, time: TIME }, { snapshot: STRING })),
  },
);
const PAUSE = object(
  { crd: STRING, until: STRING, reason: STRING, allowDeletion: { type: 'boolean' }, since: TIME },
  { user: STRING, resumed: TIME },
);

/** Version 1 stored each finding in English, as `summary`. */
function withMessages(state: unknown): unknown {
  if (!isObject(state) || !Array.isArray(state['entries'])) return state;
  const entries = state['entries']
    .filter(isObject)
    .map(({ summary, ...entry }) => ({ ...entry, message: { key: 'text', text: String(summary) } }));
  return { ...state, entries };
}

export const HISTORY: StateFormat<History> = {
  name: 'crd-guard-history',
  version: 2,
  upgrade: withMessages,
  empty: () => ({ entries: [], pauses: [], dropped: 0 }),
  isValid: new Ajv({ meta: false, validateSchema: false }).compile<History>(
    object({ entries: listOf(ENTRY), pauses: listOf(PAUSE), dropped: COUNT }),
  ),
};
