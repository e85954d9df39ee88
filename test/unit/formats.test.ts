import { expect, test } from 'vitest';
import { stringFormat } from '../../src/schema/formats.ts';
import { compileRegex } from '../../src/schema/regex.ts';

// Each format is compared with a real API server in test/e2e/formats.test.ts.

test('names compare without dashes, and only the known ones check anything', () => {
  expect(stringFormat('date-time')).toBe(stringFormat('datetime'));
  expect(['password', 'url', 'constructor', ''].filter(stringFormat)).toEqual([]);
});

test('the Kubernetes name formats limit case, dots and length', () => {
  const names = ['a-1', 'a.b', 'A', 'a-', 'a..b', 'a'.repeat(64), 'a'.repeat(254)];
  expect(names.filter(stringFormat('k8s-short-name')!)).toEqual(['a-1']);
  expect(names.filter(stringFormat('k8s-long-name')!)).toEqual(['a-1', 'a.b', 'a'.repeat(64)]);
});

// A check that backtracks would not finish on these.
test.each(
  'byte cidr creditcard date date-time duration email hostname ipv4 ipv6 isbn k8s-long-name mac rgbcolor uri uuid'.split(
    ' ',
  ),
)('%s refuses a megabyte of near misses', (format) => {
  const texts = ['0', 'a', 'a.', '1:', ' ', '(', 'a ', '\\"'].flatMap((unit) =>
    ['', '"', 'http://', 'rgb('].map((start) => `${start}${unit.repeat(2 ** 20 / unit.length)}%`),
  );
  expect(texts.filter(stringFormat(format)!).length).toBe(0);
});

test('patterns are RE2, unanchored', () => {
  expect(['xABCx', 'ab'].map((text) => compileRegex('(?i)abc').test(text))).toEqual([true, false]);
  expect(compileRegex('^a$').test('a\n')).toBe(false);
  expect(compileRegex('^(a+)+$').test(`${'a'.repeat(10_000)}b`)).toBe(false);
  expect(() => compileRegex('(?=a)')).toThrow(/invalid or unsupported/);
});
