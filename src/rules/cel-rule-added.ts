import { normalizeRuleText, runsOnCreate } from '../schema/cel/transition.ts';
import { coerce } from '../schema/coerce.ts';
import type { Place } from '../schema/compare.ts';
import type { CelRule, Schema } from '../schema/types.ts';
import { validationRule } from './shared/validation-rule.ts';
import type { Prepared, Rule } from './types.ts';

export const celRuleAdded: Rule = validationRule(
  'cel-rule-added',
  ['x-kubernetes-validations'],
  function* (place) {
    const before = rulesByText(place.before.schema);
    const after = rulesByText(place.after.schema);
    const replaced = [...before].filter(([text]) => !after.has(text)).map(([, rule]) => rule);

    for (const [text, rule] of after) {
      const old = before.get(text);
      const quoted = rule.rule.replace(/\s+/g, ' ').trim();
      if (!runsOnCreate(rule)) {
        const notEvaluated = 'a transition rule applies only to future updates';
        if (!old) yield { message: { key: 'cel-rule', rule: quoted }, notEvaluated };
      } else if (!old || !runsOnCreate(old)) {
        yield {
          message: { key: 'cel-rule', rule: quoted },
          prepare: () =>
            prepare(
              place,
              rule,
              replaced.filter((other) => fieldsRead(other) === fieldsRead(rule)),
            ),
        };
      } else if (place.gainsDefault) {
        const message = { key: 'default-fails-rule', rule: quoted } as const;
        yield { message, prepare: () => prepare(place, rule, [rule]), silent: 'unless-used' };
      }
    }
  },
);

function rulesByText(schema: Schema): Map<string, CelRule> {
  return new Map(schema['x-kubernetes-validations']?.map((rule) => [normalizeRuleText(rule.rule), rule]));
}

/** A rule is taken for a new form of an old one when they read the same fields. */
function fieldsRead({ rule }: CelRule): string {
  const outsideStrings = rule.replace(/'[^']*'|"[^"]*"/g, '');
  return [...new Set(outsideStrings.match(/(?<=\.\??)[a-z_]\w*\b(?!\s*\()/gi))].sort().join();
}

/** A value that fails one of the rule's `predecessors` was already invalid in this way. */
async function prepare(
  { parent, before, after }: Place,
  rule: CelRule,
  predecessors: CelRule[],
): Promise<Prepared> {
  const { compileCelRule } = await import('../schema/cel/index.ts');
  const program = compileCelRule(rule, after.schema, !parent);
  if ('notEvaluated' in program) return program;
  const earlier = predecessors.map((old) => compileCelRule(old, before.schema, !parent));
  return (value) => {
    const coerced = coerce(value, after);
    const result = coerced === null ? 'pass' : program.evaluate(coerced);
    if (result !== 'fail') return result === 'pass' ? false : undefined;
    return (
      value === null ||
      !earlier.some((old) => 'evaluate' in old && old.evaluate(coerce(value, before)) === 'fail')
    );
  };
}
