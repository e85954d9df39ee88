// Writes the rules' ids into the policy's JSON Schema, and that schema into the chart's.
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { RULES } from '../src/rules/index.ts';

async function rewrite(filepath: string, change: (schema: any) => void) {
  const schema = JSON.parse(readFileSync(filepath, 'utf8'));
  change(schema);
  const options = { ...(await resolveConfig(filepath)), filepath };
  writeFileSync(filepath, await format(JSON.stringify(schema, undefined, 2), options));
  return schema;
}

const {
  $schema: _draft,
  definitions,
  ...policy
} = await rewrite('src/policy/policy.schema.json', (schema) => {
  schema.definitions.rule.enum = RULES.map(({ id }) => id);
});
await rewrite('charts/crd-guard/values.schema.json', (schema) => {
  schema.properties.policy = policy;
  Object.assign(schema.definitions, definitions);
});
