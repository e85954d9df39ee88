import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseExact, stringifyExact } from '../../src/util/exact-json.ts';
import { canonicalJson, sameJson } from '../../src/util/json.ts';

describe('exact JSON', () => {
  it('keeps every 64-bit integer, whatever stands beside it', () => {
    fc.assert(
      fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.json(), (integer, other) => {
        const text = `{"a":[${integer},${JSON.stringify(JSON.parse(other))}],"__proto__":${integer}}`;
        expect(stringifyExact(parseExact(text))).toBe(text);
      }),
      { seed: 1 },
    );
  });

  it('makes bigints only of integers that a number cannot hold', () => {
    const text = String.raw`[9007199254740991, 9007199254740993, 0.12345678901234567, "\" 9007199254740993,"]`;
    expect(parseExact(text)).toEqual([
      2 ** 53 - 1,
      2n ** 53n + 1n,
      0.12345678901234566,
      '" 9007199254740993,',
    ]);
  });

  it('reads a long string of escapes beside such an integer', () => {
    const value = ['"'.repeat(1_500_000), 2n ** 60n];
    expect(sameJson(parseExact(stringifyExact(value)), value)).toBe(true);
  });

  it('tells neighbours apart', () => {
    const [a, b] = [{ n: 2n ** 53n }, { n: 2n ** 53n + 1n }];
    expect(sameJson(a, b)).toBe(false);
    expect(sameJson(a, { n: 2 ** 53 })).toBe(true);
    expect(sameJson(a, { n: '9007199254740992' })).toBe(false);
    expect(canonicalJson(b)).toBe('{"n":9007199254740993}');
  });
});
