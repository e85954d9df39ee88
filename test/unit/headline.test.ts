import { expect, test } from 'vitest';
import { headline } from '../../src/report/reply/headline.ts';
import { listTypeChanged } from '../../src/rules/list-type-changed.ts';

test('a list that becomes atomic is not said to make objects invalid', () => {
  const finding = { rule: listTypeChanged, message: { key: 'now-atomic' } } as const;
  const evidence = { checked: 1, affected: 1, objects: ['default/cart'], undecided: 0 };
  expect(headline([{ finding, evidence, action: 'deny' }])).toBe(
    "this update would let one manager's apply delete another's entries",
  );
});
