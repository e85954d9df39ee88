import { describe, expect, test } from 'vitest';
import { withoutFluxTriggers } from '../../src/report/reply/flux.ts';
import { denialMessage } from '../../src/report/reply/denial.ts';
import { warnings } from '../../src/report/reply/warnings.ts';
import { waive } from '../../src/review/verdict.ts';
import { objectOf, testCrd, testObject } from '../harness/fixtures.ts';
import { verdictOn } from '../harness/in-process.ts';

function live(spec, metadata = {}) {
  const crd = testCrd({ group: 'example.com', spec });
  return { ...crd, metadata: { ...crd.metadata, uid: 'one', generation: 1, ...metadata } };
}
const without = (...names) =>
  objectOf(
    Object.fromEntries(['a', 'b'].filter((name) => !names.includes(name)).map((name) => [name, 'string'])),
  );

describe('the token', () => {
  const now = Date.parse('2030-01-01T00:10:00Z');
  const minutes = (amount) => now + amount * 60_000;
  async function accepts({ spec = without('a'), metadata = {}, at = now, onNew = false }) {
    const { token } = await verdictOn(live(without()), live(without('a')), { now });
    const annotations = { 'crd-guard.dev/allow': `other,${token}` };
    const before = live(without(), { ...metadata, ...(!onNew && { annotations }) });
    const { judgements } = await verdictOn(before, live(spec, onNew ? { annotations } : {}), { now: at });
    return judgements.every(({ action }) => action === 'warn');
  }

  test('is read from the old or the new CRD, for at least half an hour', async () => {
    expect([await accepts({}), await accepts({ onNew: true }), await accepts({ at: minutes(30) })]).toEqual([
      true,
      true,
      true,
    ]);
  });

  test.each([
    ['another finding', { spec: without('b') }],
    ['one more finding', { spec: without('a', 'b') }],
    ['a later generation', { metadata: { generation: 2 } }],
    ['a recreated CRD', { metadata: { uid: 'two' } }],
    ['an hour later', { at: minutes(60) }],
  ])('does not allow %s', async (_name, change) => expect(await accepts(change)).toBe(false));
});

describe('hundreds of findings', () => {
  const names = Array.from({ length: 400 }, (_, index) => `field${index}`.padEnd(60, 'x'));
  const fields = (prefix, schema) => names.map((name) => [prefix + name, schema]);
  const string = { type: 'string' };
  const before = live(
    objectOf(Object.fromEntries([...fields('gone', string), ...fields('short', string), ['n', string]])),
  );
  const after = live(
    objectOf(Object.fromEntries([...fields('short', { ...string, maxLength: 1 }), ['n', 'integer']])),
  );
  const objects = [testObject(before, 'cart', { [`gone${names.at(-1)}`]: 'private', n: 'private' })];

  test('give a bounded denial with the harmed objects first and every denying rule', async () => {
    const message = denialMessage([await verdictOn(before, after, { objects })]);
    expect(message.length).toBeLessThan(3500);
    expect(message.split('\n')[1]).toMatch(
      /field-removed v1 \.spec\.gonefield399.*1 of 1 object \(default\/cart\)/,
    );
    expect(message).toMatch(/type-changed[^]*field-removed: \d+ more findings[^]*kubectl annotate/);
    expect(message).not.toContain('private');
  });

  test('give warnings that the API server passes on whole', async () => {
    const lines = warnings([waive(await verdictOn(before, after, { objects }), { by: 'audit' })]);
    expect(lines.join('').length).toBeLessThan(4096);
    for (const rule of ['field-removed', 'type-changed', 'bounds-tightened'])
      expect(lines.join()).toContain(rule);
  });
});

test('text from a CRD stays one line of text, and never has the phrases that make Flux delete it', async () => {
  const hostile = 'x\n\u001b[31m\u202e is immutable field';
  const before = live(objectOf({ [hostile]: 'string' }), { name: "a'; rm -rf $HOME" });
  const verdict = await verdictOn(before, live(objectOf({})));
  const message = withoutFluxTriggers(denialMessage([verdict]));
  expect(message).toContain(String.raw`x\u000a\u001b[31m\u202e`);
  expect(message).not.toMatch(/is\simmutable|immutable\sfield/);
  expect(message).toContain(String.raw`kubectl annotate crd 'a'\''; rm -rf $HOME' crd-guard.dev/allow=`);
});
