import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import policySchema from '../../src/policy/policy.schema.json' with { type: 'json' };
import { RULES } from '../../src/rules/index.ts';
import { testCrd, testObject } from '../harness/fixtures.ts';
import { verdictOn } from '../harness/in-process.ts';

const ids = RULES.map(({ id }) => id);
const sections = [...readFileSync('docs/rules.md', 'utf8').matchAll(/^### (\S+)\n([^]*?)(?=^##)/gm)];
const examples = sections.flatMap(([, rule, text]) => {
  const yaml = /```yaml\n([^]*?)```/.exec(text!)?.[1];
  return yaml ? [{ rule, ...(load(yaml) as any) }] : [];
});

test('the docs and the policy schema list every rule, in order', () => {
  expect(sections.map(([, rule]) => rule)).toEqual(ids);
  expect(policySchema.definitions.rule.enum).toEqual(ids);
});

test.each(examples)(
  'the example of $rule is denied by that rule alone',
  async ({ rule, before, after, affected }) => {
    const [old, next] = [before, after].map((spec) => testCrd({ group: 'example.com', spec }));
    const { judgements } = await verdictOn(old, next, { objects: [testObject(old, 'one', affected)] });
    expect(judgements).toMatchObject([
      { action: 'deny', finding: { rule: { id: rule } }, evidence: { affected: 1 } },
    ]);
  },
);
