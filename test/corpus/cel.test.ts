import { createHash } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { crdsIn } from '../../src/sources/crds.ts';
import { compileCelRule } from '../../src/schema/cel/index.ts';
import { isTransitionRule, normalizeRuleText } from '../../src/schema/cel/transition.ts';
import { specJudge } from '../e2e/spec-judge.ts';
import { corpusProjects, corpusReleases, readCorpus } from '../harness/corpus.ts';
import { CRDS, objectOf, testCrd, startControlPlane, type ControlPlane } from '../harness/index.ts';

const VALUES_PER_RULE = 200;

interface Site {
  rule: string;
  schema: any;
  isRoot: boolean;
}

function* sitesIn(schema, isRoot = false): Generator<Site> {
  if (typeof schema !== 'object') return;
  for (const { rule } of schema['x-kubernetes-validations'] ?? []) yield { rule, schema, isRoot };
  for (const child of [
    schema.items,
    schema.additionalProperties,
    ...Object.values(schema.properties ?? {}),
  ]) {
    yield* sitesIn(child);
  }
}

/** Each distinct rule, with the last schema that carries it. */
function corpusRules(): Site[] {
  const distinct = new Map<string, Site>();
  for (const name of corpusProjects().flatMap(corpusReleases)) {
    const text = readCorpus(name);
    if (!text.includes('x-kubernetes-validations')) continue;
    const versions = [...crdsIn([{ name, text }]).values()].flatMap((crd) => crd.spec.versions);
    for (const site of versions.flatMap((version) => [...sitesIn(version.schema?.openAPIV3Schema, true)])) {
      distinct.set(normalizeRuleText(site.rule), site);
    }
  }
  return [...distinct.values()];
}

/**
 * The part of a schema that a rule can name, with types and size limits only, so that the rule alone decides whether
 * the API server takes a value.
 */
function shapeOf(schema, names: Set<string>) {
  const kept = ['type', 'maxItems', 'maxLength', 'maxProperties', 'x-kubernetes-int-or-string'];
  const shape: any = Object.fromEntries(Object.entries(schema).filter(([key]) => kept.includes(key)));
  if (['byte', 'date-time', 'duration'].includes(schema.format)) shape.format = schema.format;
  // Stands in for the bound that the enum puts on the rule's estimated cost.
  if (schema.enum && schema.type === 'string')
    shape.maxLength = Math.max(...schema.enum.map((it) => it.length));
  if (schema.items) shape.items = shapeOf(schema.items, names);
  if (typeof schema.additionalProperties === 'object')
    shape.additionalProperties = shapeOf(schema.additionalProperties, names);
  const named = Object.entries(schema.properties ?? {}).filter(
    ([name]) => names.has(name) || names.has(`__${name}__`),
  );
  if (named.length > 0)
    shape.properties = Object.fromEntries(named.map(([name, child]) => [name, shapeOf(child, names)]));
  return shape;
}

/** Values of the shape's types. Strings and numbers come mostly from the rule's own literals, to reach its branches. */
function valuesFor(rule: string, shape, count: number): unknown[] {
  const strings = [...rule.matchAll(/'([^']*)'|"([^"]*)"/g)].map((match) => match[1] ?? match[2]!);
  strings.push(
    '',
    'a',
    'example.com',
    '*.example.com',
    '10.0.0.1',
    '30s',
    '2h',
    '50%',
    '/a',
    'https://example.com',
  );
  const numbers = [0, 1, ...(rule.match(/\b\d{1,9}\b/g) ?? []).flatMap((digits) => [+digits, +digits + 1])];
  let draws = 0;
  const pick = <T>(choices: T[]): T =>
    choices[createHash('sha256').update(`${draws++}${rule}`).digest().readUInt32BE() % choices.length]!;
  const text = (limit = Infinity) => pick(strings.filter((each) => each.length <= limit));
  const several = (limit = 3) => Array.from({ length: Math.min(limit, pick([0, 1, 2, 2, 3])) });
  const generate = (schema): unknown => {
    if (schema['x-kubernetes-int-or-string']) return pick([pick(numbers), text(schema.maxLength)]);
    if (schema.format === 'byte') return 'aGk=';
    if (schema.format === 'duration') return pick(['0s', '90s', '1h']);
    if (schema.format === 'date-time') return pick(['2024-01-01T00:00:00Z', '2025-06-01T12:00:00+02:00']);
    if (schema.type === 'string') return text(schema.maxLength);
    if (schema.type === 'boolean') return pick([true, false]);
    if (schema.type === 'array') return several(schema.maxItems).map(() => generate(schema.items));
    if (schema.type !== 'object') return pick(numbers);
    const members = schema.additionalProperties
      ? several(schema.maxProperties).map(() => [text(), schema.additionalProperties])
      : Object.entries(schema.properties ?? {}).filter(() => pick([true, true, false]));
    return Object.fromEntries(members.map(([name, child]: any) => [name, generate(child)]));
  };
  return Array.from({ length: count }, () => generate(shape));
}

const rules = corpusRules();
const trials = rules
  .filter((site) => !isTransitionRule(site))
  .map((site) => {
    const shape = shapeOf(site.schema, new Set(site.rule.match(/\w+/g)));
    if (site.isRoot && shape.properties?.metadata) {
      shape.properties.metadata = {
        type: 'object',
        properties: { name: { type: 'string', maxLength: 253 } },
      };
    }
    const values = valuesFor(site.rule, shape, VALUES_PER_RULE);
    const compiled = compileCelRule(site, site.schema, site.isRoot);
    const verdicts = values.map((value) => ('evaluate' in compiled ? compiled.evaluate(value) : 'unknown'));
    return { rule: site.rule, shape, values, verdicts };
  });

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

test('at least 98% of the rules without oldSelf get a verdict on every generated value', () => {
  const evaluated = trials.filter(({ verdicts }) => !verdicts.includes('unknown'));
  const both = evaluated.filter(({ verdicts }) => verdicts.includes('pass') && verdicts.includes('fail'));
  console.log(
    `${rules.length} distinct rules, ${trials.length} without oldSelf, ${evaluated.length} evaluated, ` +
      `${both.length} both passed and failed`,
  );
  expect(trials.length).toBeGreaterThan(100);
  expect(evaluated.length / trials.length).toBeGreaterThanOrEqual(0.98);
});

test('the API server gives the same verdicts', async () => {
  const properties = trials.map(({ rule, shape }, i) => [
    `rule${i}`,
    { ...shape, 'x-kubernetes-validations': [{ rule, message: `broke-${i}.` }] },
  ]);
  // An older API server lacks some functions, such as isIP, and refuses the rules that call them.
  const draft = testCrd({ spec: objectOf(Object.fromEntries(properties)) });
  const causes = (await plane.api('POST', `${CRDS}?dryRun=All`, draft)).body.details?.causes ?? [];
  const tooNew = new Set(
    causes
      .filter(({ message }) => message.includes('undeclared reference'))
      .map(({ field }) => /rule\d+/.exec(field)![0]),
  );
  expect(tooNew.size).toBeLessThan(5);
  const judge = await specJudge(plane, Object.fromEntries(properties.filter(([name]) => !tooNew.has(name))));
  const disagreements: string[] = [];
  for (let round = 0; round < VALUES_PER_RULE; round++) {
    const complaints = await judge(
      Object.fromEntries(trials.map(({ values }, i) => [`rule${i}`, values[round]])),
    );
    expect(complaints.filter((complaint) => !/broke-\d+\.$/.test(complaint))).toEqual([]);
    trials.forEach(({ rule, values, verdicts }, i) => {
      if (tooNew.has(`rule${i}`)) return;
      const expected = complaints.some((complaint) => complaint.endsWith(`broke-${i}.`)) ? 'fail' : 'pass';
      if (![expected, 'unknown'].includes(verdicts[round]!)) {
        disagreements.push(`${rule} should ${expected} on ${JSON.stringify(values[round])}`);
      }
    });
  }
  expect(disagreements).toEqual([]);
});
