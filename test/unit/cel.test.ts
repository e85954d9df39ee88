import { describe, expect, test } from 'vitest';
import { compileCelRule } from '../../src/schema/cel/index.ts';
import { isTransitionRule, normalizeRuleText } from '../../src/schema/cel/transition.ts';

// What each expression evaluates to is checked against a real API server, in test/e2e/cel.test.ts.

const text = { type: 'string' };
const integer = { type: 'integer' };
const listOf = (items) => ({ type: 'array', items });
const objectOf = (properties) => ({ type: 'object', properties });
const times = (length, item) => Array.from({ length }, (_, i) => item(i));

function evaluator(rule: string, schema) {
  const compiled = compileCelRule({ rule }, schema, false);
  if ('notEvaluated' in compiled) throw new Error(compiled.notEvaluated);
  return (value) => compiled.evaluate(value);
}

describe('transition rules', () => {
  test.each([
    ['self == oldSelf', true],
    ["r'\\' == oldSelf", true],
    ['self.a ? oldSelf : self', true],
    ["self != 'oldSelf'", false],
    ['self != "\\" oldSelf"', false],
    ["self != '''it's oldSelf'''", false],
    ['self > 0 // unlike oldSelf', false],
    ['self.oldSelf > self.?oldSelf.value()', false],
    ['self.all(oldSelfish, true)', false],
  ])('%s: %s', (rule, expected) => {
    expect(isTransitionRule({ rule })).toBe(expected);
  });
});

describe('rule text', () => {
  test.each([
    ["self.a=='x'", 'self . a  ==\n"x" // why'],
    ["self == 'a\"b'", 'self == "a\\"b"'],
    ["self == 'it\\'s'", 'self == """it\'s"""'],
    ["self.matches(r'\\d')", 'self.matches("\\\\d")'],
  ])('%s is the same rule as %s', (a, b) => {
    expect(normalizeRuleText(a)).toBe(normalizeRuleText(b));
  });

  test.each([
    ["self == 'a b'", "self == 'a  b'"],
    ["self == 'http://a'", "self == 'http://b'"],
    ["self == 'a'", "self == b'a'"],
    ["self == '\\n'", "self == r'\\n'"],
    ['a in b', 'ainb'],
    ['self == \'a" + "b\'', 'self == "a" + "b"'],
  ])('%s differs from %s', (a, b) => {
    expect(normalizeRuleText(a)).not.toBe(normalizeRuleText(b));
  });
});

describe('a rule that cannot be run says why', () => {
  test.each([
    ['transition', 'self == oldSelf', /transition rule/],
    ['function', 'true || self.shout()', /shout\(\)/],
    ['arity', "self.startsWith('a', 1)", /startsWith\(\)/],
    ['namespace', 'math.abs(1) == 1', /math\.abs\(\)/],
    ['name', 'other == 1', /other/],
    ['syntax', 'self ==', /syntax/],
    ['unclosed string', "self == 'a", /syntax/],
    ['pattern', "self.matches('(')", /regular expression/],
    ['patterns', times(200, () => "self.matches('a{1000}')").join(' || '), /costly/],
    ['length', times(2000, () => 'self != 1').join(' && '), /longer than/],
  ])('%s', (_, rule, reason) => {
    expect(compileCelRule({ rule }, text, false)).toEqual({ notEvaluated: expect.stringMatching(reason) });
  });
});

describe('a gap never fails an object', () => {
  const schema = objectOf({
    name: text,
    big: integer,
    absent: integer,
    port: { 'x-kubernetes-int-or-string': true },
  });
  test.each([
    ['self.name.reverse() == "a"', 'unknown'],
    ['self.name + 1 == 2', 'unknown'],
    ['self.port == 80 && self.name + 1 == 2', 'unknown'],
    ['self.undeclared == 1', 'unknown'],
    ['"%.200f".format([1.0]) == ""', 'unknown'],
    ['self.name', 'unknown'],
    ['self.big % 2 == 1', 'unknown'],
    ['self.big == 9007199254740993', 'unknown'],
    ['self.big % 2 == 1 || self.absent == 1', 'unknown'],
    ['self.absent == 1 || self.big % 2 == 1', 'unknown'],
    ['self.big % 2 == 1 || true', 'pass'],
    ['self.big % 2 == 1 && false', 'fail'],
    ['self.absent == 1', 'fail'],
  ])('%s is %s', (rule, verdict) => {
    expect(evaluator(rule, schema)({ name: 'a', big: 2 ** 53, port: 80 })).toBe(verdict);
  });
});

// Kubernetes 1.34 runs these in stored rules, but takes them in a new CRD only from 1.35.
describe('the list extensions', () => {
  test.each([
    ['self.sort() == [1, 1, 3]', 'pass'],
    ['self.sortBy(x, -x) == [3, 1, 1]', 'pass'],
    ['self.distinct() == [1, 3]', 'pass'],
    ['self.slice(1, 3) == [3, 1]', 'pass'],
    ['self.slice(1, 4) != []', 'fail'],
    ['lists.range(3).reverse() == [2, 1, 0]', 'pass'],
    ['[[self], [[5]]].flatten() == [self, [5]]', 'pass'],
    ['[[self], [[5]]].flatten(2) == [1, 3, 1, 5]', 'pass'],
    ['optional.unwrap([self[?1], self[?9]]) == [3]', 'pass'],
  ])('%s: %s', (rule, verdict) => {
    expect(evaluator(rule, listOf(integer))([1, 3, 1])).toBe(verdict);
  });
});

describe('the work budget', () => {
  const listeners = listOf(objectOf({ name: text, port: integer, range: text }));
  const hundred = times(100, (i) => ({ name: `X-Listener-Number-${i}`, port: 443, range: `10.${i}.0.0/16` }));

  test.each([
    'a.port == b.port && (has(a.name) && has(b.name) ? a.name == b.name : !has(a.name) && !has(b.name))',
    'a.name.lowerAscii() == b.name.lowerAscii()',
    'cidr(a.range).containsCIDR(b.range)',
    'a == b',
  ])('fits a quadratic rule on 100 items: %s', (same) => {
    const evaluate = evaluator(`self.all(a, self.exists_one(b, ${same}))`, listeners);
    expect([evaluate(hundred), evaluate([...hundred.slice(0, 99), hundred[98]])]).toEqual(['pass', 'fail']);
  });

  test.each([
    ['nested loops', 'self.all(a, self.all(b, self.all(c, self.all(d, self.all(e, true)))))'],
    ['errors', 'self.all(a, self.all(b, self.all(c, self.all(d, a.port / 0 == 1))))'],
    ['logic around it', 'self.all(a, self.all(b, self.all(c, self.all(d, true)))) && false'],
    ['a doubling string', `['ab']${'.map(s, s + s)'.repeat(60)}[0] == ''`],
    ['a doubling list', `[self]${'.map(l, l + l)'.repeat(60)}[0] == []`],
    ['shared lists', `[[1]]${'.map(l, [l, l])'.repeat(60)}.all(l, l == l)`],
    ['a range', 'lists.range(1000000000000).size() == 0'],
    ['an exponent', "quantity('1e999999999').isInteger()"],
  ])('ends %s in unknown', (_, rule) => {
    expect(evaluator(rule, listeners)(hundred)).toBe('unknown');
  });

  test('starts afresh for each value', () => {
    const evaluate = evaluator('self.all(a, self.all(b, a + b >= 0))', listOf(integer));
    expect([times(5000, Number), [1], [-1]].map(evaluate)).toEqual(['unknown', 'pass', 'fail']);
  });
});

test('a rule converts only what it reads', () => {
  const schema = objectOf({ spec: objectOf({ size: integer }), status: objectOf({}) });
  const value = {
    spec: { size: 1 },
    get status() {
      throw new Error('read');
    },
  };
  expect(evaluator('self.spec.size == 1', schema)(value)).toBe('pass');
});
