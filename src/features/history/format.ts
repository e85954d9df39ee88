import { Ajv } from 'ajv';
import type { History } from './types.ts';
import type { StateFormat } from '../../cluster/state.ts';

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
    summary: STRING,
    users: listOf(STRING),
    denied: COUNT,
    wouldDeny: COUNT,
    firstSeen: TIME,
    lastSeen: TIME,
  },
  { version: STRING, path: STRING, folded: COUNT, objects: COUNT },
);
const PAUSE = object(
  { crd: STRING, until: STRING, reason: STRING, allowDeletion: { type: 'boolean' }, since: TIME },
  { user: STRING, resumed: TIME },
);

export const HISTORY: StateFormat<History> = {
  name: 'crd-guard-history',
  version: 1,
  empty: () => ({ entries: [], pauses: [], dropped: 0 }),
  isValid: new Ajv({ meta: false, validateSchema: false }).compile<History>(
    object({ entries: listOf(ENTRY), pauses: listOf(PAUSE), dropped: COUNT }),
  ),
};
