import { Ajv, type ErrorObject } from 'ajv';
import { closest } from 'fastest-levenshtein';
import type { Action } from '../rules/types.ts';
import type { Exception, Policy } from './policy.ts';
import schema from './policy.schema.json' with { type: 'json' };

interface ExceptionEntry extends Omit<Exception, 'action' | 'expiresAt'> {
  action?: Exception['action'] | false;
  expires?: string;
}

interface PolicyFile {
  rules?: Record<string, Action | false> | null;
  exceptions?: ExceptionEntry[] | null;
}

const DAY_MS = 86_400_000;
const RULE_IDS = schema.definitions.rule.enum;

const isPolicyFile = new Ajv({
  allErrors: true,
  verbose: true,
  strict: false,
  meta: false,
  validateSchema: false,
}).compile<PolicyFile>(schema);

/** Checks a decoded policy file against the published schema. */
export function parsePolicy(document: unknown): Policy {
  const file = document ?? {};
  if (!isPolicyFile(file)) {
    const errors = isPolicyFile.errors ?? [];
    // A mistyped key also leaves a required one missing, and it is the typing that needs fixing.
    const error = errors.find(({ keyword }) => keyword === 'additionalProperties') ?? errors[0];
    throw new Error(error ? explain(error) : 'not a policy');
  }
  const rules = Object.entries(file.rules ?? {}).map(([id, action]) => [id, action || 'off'] as const);
  const exceptions = (file.exceptions ?? []).map(
    ({ action = 'warn', expires, ...rest }, index): Exception => {
      const expiresAt = expires === undefined ? undefined : expiry(expires, `exceptions[${index}].expires`);
      return { ...rest, action: action || 'off', expiresAt };
    },
  );
  return { rules: Object.fromEntries(rules), exceptions };
}

function expiry(text: string, where: string): number {
  const day = text.slice(0, 10);
  // Date.parse would roll 30 February over into March.
  if (Number.isNaN(Date.parse(text)) || new Date(day).toISOString().slice(0, 10) !== day) {
    throw new Error(`${where}: there is no such date as ${text}`);
  }
  return Date.parse(text) + (text === day ? DAY_MS : 0);
}

function explain({
  instancePath,
  schemaPath,
  keyword,
  params,
  data,
  parentSchema,
  message,
}: ErrorObject): string {
  const where =
    instancePath
      .replace(/\/(\d+)/g, '[$1]')
      .replaceAll('/', '.')
      .slice(1) || 'the policy';
  if (keyword === 'additionalProperties') {
    const key = String(params['additionalProperty']);
    if (RULE_IDS.includes(key)) return `${where}: "${key}" belongs under "rules:"`;
    return `${where}: unknown key ${suggest(key, Object.keys(parentSchema?.['properties'] as object))}`;
  }
  if (keyword === 'enum') {
    const names = (params['allowedValues'] as unknown[]).filter((name) => typeof name === 'string');
    if (names.length === 0) return `${where}: this release reads only version 1`;
    const what = schemaPath.includes('definitions/rule') ? 'rule' : 'action';
    return `${where}: unknown ${what} ${suggest(typeof data === 'object' ? '...' : `${data as string}`, names)}`;
  }
  if (schemaPath.includes('/anyOf')) return `${where} needs at least one of crd, rule, path, user and group`;
  if (keyword === 'pattern') {
    return `${where} must look like ${where.endsWith('path') ? '.spec.field' : '2030-01-31 or 2030-01-31T12:00:00Z'}`;
  }
  return `${where} ${message}`;
}

function suggest(typed: string, names: string[]): string {
  const shown = typed.slice(0, 100);
  return `"${shown}". Did you mean "${closest(shown.normalize('NFKC').toLowerCase(), names)}"?`;
}
