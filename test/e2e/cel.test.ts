import { afterAll, beforeAll, expect, test } from 'vitest';
import { compileCelRule } from '../../src/schema/cel/index.ts';
import { startControlPlane, testCrd, testObject, type ControlPlane } from '../harness/index.ts';
import { CEL_CASES, differsBefore34, type CelCase } from './cel-cases.ts';
import { serverMinor, specJudge, type SpecJudge } from './spec-judge.ts';

// Two rules draw each expression's value out of the API server. One fails only when the expression raises an
// error. The other uses the value as a missing map key, which the API server quotes.
const raisesNoError = (expression) => `string(${expression}\n) != '(never)'`;
const quotesValue = (expression) => `{'(never)': true}[string(${expression}\n)]`;

function withProbes({ schema, expressions }: CelCase) {
  const rules = expressions.flatMap((expression, i) => [
    { rule: raisesNoError(expression), message: `error-${i}.` },
    { rule: quotesValue(expression), message: `value-${i}.` },
  ]);
  return { ...schema, 'x-kubernetes-validations': rules };
}

/** The expression's value as text, or undefined when it raised an error. */
function serverValue(complaints: string[], i: number): string | undefined {
  if (complaints.some((complaint) => complaint.endsWith(`error-${i}.`))) return undefined;
  const quoted = complaints.find((complaint) => complaint.endsWith(`value-${i}.`));
  const value = /no such key: (.*) evaluating rule: /s.exec(quoted ?? '')?.[1];
  if (value === undefined) throw new Error(`no value ${i} among: ${complaints.join('\n')}`);
  return value;
}

function verdict(rule: string, schema, value: unknown, isResourceRoot = false): string {
  const compiled = compileCelRule({ rule }, schema, isResourceRoot);
  return 'evaluate' in compiled ? compiled.evaluate(value) : compiled.notEvaluated;
}

const ROOT_RULES = [
  "self.metadata.name == 'probe'",
  "self.metadata.name.startsWith('x') || !has(self.spec)",
  "self.metadata.generateName == ''",
  'has(self.metadata.generateName)',
  "self.kind != '' && self.apiVersion.contains('/')",
];

let plane: ControlPlane;
let judge: SpecJudge;
let minor: number;
beforeAll(async () => {
  plane = await startControlPlane();
  minor = await serverMinor(plane);
  const supported = CEL_CASES.filter(({ since = 0 }) => since <= minor);
  const properties = Object.fromEntries(
    supported.map((each) => [`case${CEL_CASES.indexOf(each)}`, withProbes(each)]),
  );
  const rootRules = ROOT_RULES.map((rule, i) => ({ rule, message: `root-${i}.` }));
  judge = await specJudge(plane, properties, { 'x-kubernetes-validations': rootRules });
});
afterAll(() => plane?.stop());

test.for(CEL_CASES)(
  '$name: each expression has the value that the API server gives it',
  async (each, { skip }) => {
    skip((each.since ?? 0) > minor);
    const disagreements: string[] = [];
    for (const value of JSON.parse(JSON.stringify(each.values))) {
      if (minor < 34 && differsBefore34(value)) continue;
      const complaints = await judge({ [`case${CEL_CASES.indexOf(each)}`]: value });
      each.expressions.forEach((expression, i) => {
        const expected = serverValue(complaints, i);
        const rule =
          expected === undefined
            ? raisesNoError(expression)
            : `string(${expression}\n) == ${JSON.stringify(expected)}`;
        const ours = verdict(rule, each.schema, value);
        if (ours === (expected === undefined ? 'fail' : 'pass') || (each.mayBeUnknown && ours === 'unknown'))
          return;
        disagreements.push(
          `${expression} on ${JSON.stringify(value)} is ${expected ?? 'an error'}; ours: ${ours}`,
        );
      });
    }
    expect(disagreements).toEqual([]);
  },
);

test.each(['probe', 'other', 'x'])(
  'rules at the root see the type and the name of the object %s',
  async (name) => {
    const complaints = await judge({}, name);
    const schema = { type: 'object', properties: { spec: { type: 'object' } } };
    const object = testObject(testCrd(), name);

    expect(ROOT_RULES.map((rule) => verdict(rule, schema, object, true))).toEqual(
      ROOT_RULES.map((_, i) => (complaints.some((text) => text.endsWith(`root-${i}.`)) ? 'fail' : 'pass')),
    );
  },
);
