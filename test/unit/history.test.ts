import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { CORE_SCHEMA } from 'js-yaml';
import { expect, test } from 'vitest';
import { StateDocument } from '../../src/cluster/state.ts';
import { bounded, MAX_HISTORY_BYTES } from '../../src/features/history/bound.ts';
import { exceptionsFor, renderExceptions } from '../../src/features/history/exceptions.ts';
import { HISTORY } from '../../src/features/history/format.ts';
import { addToHistory, entryFor } from '../../src/features/history/record.ts';
import { renderHistory } from '../../src/features/history/render.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { rulingFor } from '../../src/policy/policy.ts';
import { fieldRemoved } from '../../src/rules/field-removed.ts';
import { formatPath, ITEMS, ROOT } from '../../src/schema/path.ts';
import { parseDocuments } from '../../src/sources/yaml.ts';

const finding = (path) => ({ rule: fieldRemoved, version: 'v1', path, message: { key: 'pruned' } });
const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const bytes = (history) => Buffer.byteLength(JSON.stringify(history));

let clock = Date.UTC(2030, 0, 1);

/** The history after one more denied review, as it would be read back. */
async function deny(history, crd, paths, { user = 'alice', maxBytes = MAX_HISTORY_BYTES } = {}) {
  const findings = paths.map((path) => entryFor(crd, user, { finding: finding(path), action: 'deny' }));
  clock += 1000;
  const added = await addToHistory(history, [{ value: { findings }, count: 1, first: clock, last: clock }]);
  return JSON.parse(JSON.stringify(await bounded(added, maxBytes)));
}

function allowedBy(history, format: 'text' | 'json' = 'text') {
  const [file] = parseDocuments(renderExceptions(history.entries, format), 'policy', CORE_SCHEMA);
  const policy = parsePolicy(file);
  return (crd, path) => rulingFor(policy, finding(path), { crd, user: undefined, now: 0 }).action === 'warn';
}

test('repeats share an entry, which names the latest users', async () => {
  let history = HISTORY.empty();
  for (const user of ['a', 'b', 'c', 'b', 'd'])
    history = await deny(history, 'w.io', ['.spec.x', '.spec.x'], { user });
  expect(history.entries).toMatchObject([{ denied: 5, users: ['d', 'b', 'c'] }]);
  expect(Date.parse(history.entries[0].lastSeen) - Date.parse(history.entries[0].firstSeen)).toBe(4000);
});

test('exceptions name each path while there is room, but none that another covers', async () => {
  const history = await deny(HISTORY.empty(), 'w.io', ['.spec.a', '.spec.a[*].b', '.spec.ab']);
  expect(exceptionsFor(history.entries).map(({ path }) => path)).toEqual(['.spec.a', '.spec.ab']);
  expect(allowedBy(history)('w.io', '.spec.c')).toBe(false);
  expect(allowedBy(history)('x.io', '.spec.a')).toBe(false);
  expect(allowedBy(HISTORY.empty())('w.io', '.spec.a')).toBe(false);
});

test('a flood of findings is folded, and leaves the other entries as they were', async () => {
  const small = await deny(
    HISTORY.empty(),
    'small.io',
    range(20, (i) => `.spec.field${i}`),
  );
  const flood = range(20_000, (i) => `.spec.part${i % 400}.field${i}`);
  const history = await deny(await deny(small, 'big.io', flood), 'big.io', flood);

  expect(bytes(history)).toBeLessThanOrEqual(MAX_HISTORY_BYTES);
  expect(history.entries.filter(({ crd }) => crd === 'small.io')).toEqual(small.entries);
  const big = history.entries.filter(({ crd }) => crd === 'big.io');
  expect(new Set(big.map(({ denied }) => denied))).toEqual(new Set([2]));
  expect(big.reduce((sum, { folded = 1 }) => sum + folded, 0)).toBe(flood.length);
  const allows = allowedBy(history);
  expect(flood.filter((path, i) => i % 97 === 0 && !allows('big.io', path))).toEqual([]);
  expect(allows('big.io', '.spec.other')).toBe(false);
});

test('other work gets its turn while a flood is added and folded', async () => {
  const findings = range(20_000, (i) =>
    entryFor('big.io', 'alice', { finding: finding(`.spec.part${i % 400}.field${i}`), action: 'deny' }),
  );
  const first = (work) => Promise.race([work.then(() => 'the work'), setImmediate('another')]);
  const adding = addToHistory(HISTORY.empty(), [{ value: { findings }, count: 1, first: 0, last: 0 }]);
  expect(await first(adding)).toBe('another');
  expect(await first(bounded(await adding))).toBe('another');
});

test('a finding that no policy can name does not spoil the printed one', async () => {
  const history = await deny(HISTORY.empty(), 'w.io', ['.spec.a']);
  history.entries.push({ ...history.entries[0], rule: 'internal-error', path: undefined });
  expect(allowedBy(history)('w.io', '.spec.a')).toBe(true);
});

test('with nothing left to fold, the oldest entries go and are counted', async () => {
  let history = HISTORY.empty();
  for (let i = 0; i < 30; i++) history = await deny(history, `w${i}.io`, ['.spec.x'], { maxBytes: 2500 });
  expect(history.dropped).toBeGreaterThan(10);
  expect(history.entries.map(({ crd }) => crd)).toEqual(range(30 - history.dropped, (i) => `w${29 - i}.io`));
});

test('whatever the paths and the room, the exceptions are a policy that covers every finding', async () => {
  const text = fc.string({ unit: 'binary', maxLength: 6 });
  const step = fc.oneof(
    fc.constantFrom('a', 'b', "a'].b", '\uffff', 'x'.repeat(250), ITEMS, { except: [] }),
    text,
  );
  const path = fc
    .array(step, { maxLength: 5 })
    .map((steps) => formatPath(steps.reduce((parent: any, next) => ({ parent, step: next }), ROOT)));
  const review = fc.tuple(
    fc.constantFrom('a.io', 'b.io'),
    fc.array(fc.option(path, { nil: undefined, freq: 40 })),
    text,
  );
  const property = fc.asyncProperty(
    fc.array(review),
    fc.integer({ min: 2500, max: 9000 }),
    async (reviews, maxBytes) => {
      let history = HISTORY.empty();
      for (const [crd, paths, user] of reviews) history = await deny(history, crd, paths, { user, maxBytes });
      expect(HISTORY.isValid(history)).toBe(true);
      expect(bytes(history)).toBeLessThanOrEqual(maxBytes);
      for (const allows of [allowedBy(history), allowedBy(history, 'json')])
        for (const [crd, paths] of reviews) expect(paths.filter((one) => !allows(crd, one))).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 300 });
});

test.each(['text', 'json', 'markdown'] as const)("a stranger's words stay text in %s", async (format) => {
  const hostile = '\x1b[2J\n\n# Title';
  const history = await deny(HISTORY.empty(), 'w.io', [`.spec['${hostile}']`], { user: hostile });
  const time = '2030-01-01T00:00:00.000Z';
  history.pauses.push({ crd: '*', since: time, until: time, reason: hostile, allowDeletion: false });
  const output =
    renderHistory(history, format, (_, words) => words) + renderExceptions(history.entries, format);
  expect(output).toContain('# Title');
  expect(output).not.toContain('\x1b');
  expect(output).not.toMatch(/^\s*# Title/m);
});

test('a history that the first release stored opens whole', async () => {
  const time = '2030-01-01T00:00:00.000Z';
  const entry = {
    crd: 'w.io',
    rule: 'field-removed',
    version: 'v1',
    path: '.spec.a',
    users: ['alice'],
    denied: 2,
    wouldDeny: 0,
    firstSeen: time,
    lastSeen: time,
    objects: 3,
  };
  const state = JSON.stringify({
    entries: [{ ...entry, summary: 'would be pruned' }],
    pauses: [],
    dropped: 1,
  });
  const client: any = { find: async () => ({ data: { version: '1', state } }) };
  const history = await new StateDocument(client, 'guard', HISTORY).read();
  expect(history).toMatchObject({ entries: [entry], dropped: 1 });
  expect(renderHistory(history, 'text', (_, words) => words)).toContain(
    '.spec.a: would be pruned; 3 objects affected; denied 2 times',
  );
  expect((await deny(history, 'w.io', ['.spec.a'])).entries).toMatchObject([
    { denied: 3, message: { key: 'pruned' } },
  ]);
});
