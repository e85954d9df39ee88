import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { findClearance, honour, clearancesFor } from '../../../src/features/release-gate/clearances.ts';
import { type Releases, withRevisions, withStatus } from '../../../src/features/release-gate/revisions.ts';
import { isDenied } from '../../../src/review/verdict.ts';
import { fieldRemoved } from '../../../src/rules/field-removed.ts';
import { objectOf, testCrd } from '../../harness/fixtures.ts';
import { crdReleases } from '../../helm/charts.ts';

const { older, newer } = crdReleases();
const live = { ...newer, metadata: { ...newer.metadata, uid: 'uid' } };
const TIMEOUT = { kind: 'timeout', reason: 'time ran out' };

function verdictOf(action: string, evidence: object = {}, path = '.spec.color', waiver?: object): any {
  const finding = { rule: fieldRemoved, version: 'v1', path };
  const judgements = [{ finding, action, waiver, evidence: { checked: 1, affected: 0, ...evidence } }];
  return { crd: live, after: older, judgements, examined: judgements };
}

function stateAfter(verdict: any, rest = {}): Releases {
  const passed = clearancesFor([{ name: '', change: 'update', live, after: older, verdict, ...rest }], 0);
  return withRevisions([], 'default/shop', [{ revision: 2, crds: [], deletes: {}, passed }]);
}

const deniesAfter = (state: Releases, verdict: any) =>
  isDenied(honour(verdict, findClearance(state, live, older, 1)!));

test('a pass is for one write to one CRD, while its revision is under way', () => {
  const state = stateAfter(verdictOf('warn'), { memory: { isReturn: true } });
  expect(findClearance(state, live, older, 1)).toMatchObject({ isReturn: true });
  expect(findClearance(state, live, testCrd({ spec: objectOf({}) }), 1)).toBeUndefined();
  expect(findClearance(state, live, undefined, 1)).toBeUndefined();
  expect(findClearance(state, newer, older, 1)).toBeUndefined();
  expect(findClearance(state, live, older, 61 * 60_000)).toBeUndefined();
  expect(findClearance(withStatus(state, 'default/shop', 2, 'failed'), live, older, 1)).toBeUndefined();
});

test('a replica that runs out of time trusts what the gate saw, and not against what it sees itself', () => {
  const state = stateAfter(verdictOf('warn'));
  expect(deniesAfter(state, verdictOf('deny', { blind: TIMEOUT }))).toBe(false);
  expect(deniesAfter(state, verdictOf('deny', { blind: TIMEOUT, affected: 1 }))).toBe(true);
  for (const unsure of [
    stateAfter(verdictOf('deny')),
    stateAfter(verdictOf('warn'), { isLeftToHook: true }),
  ]) {
    expect(deniesAfter(unsure, verdictOf('deny', { blind: TIMEOUT }))).toBe(true);
  }
});

test('a token that the gate took covers its own findings alone', () => {
  const state = stateAfter(verdictOf('warn', { affected: 1 }, '.spec.color', { by: 'token' }));
  expect(deniesAfter(state, verdictOf('deny', { affected: 1 }))).toBe(false);
  expect(deniesAfter(state, verdictOf('deny', { affected: 1 }, '.spec.size'))).toBe(true);
});

test('1,000 releases with 3,000 CRDs are all remembered, even while all are rolled back at once', () => {
  let state: Releases = [];
  for (let index = 0; index < 1000; index++) {
    const crds = [1, 2, 3].map((at) => `autoscalinggrouptags${at}.service${index}.aws.example.com`);
    const passes = crds.map(() => [randomUUID(), { schemas: '0123abcd', isReturn: true }]);
    const chart = { name: `provider-${index}`, version: '1.10.0' };
    state = withRevisions(state, `team-${index}/provider`, [
      { revision: 10, chart, crds, deletes: {}, status: 'deployed' },
      {
        revision: 11,
        chart,
        crds,
        deletes: {},
        passed: { at: Date.now(), crds: Object.fromEntries(passes) },
      },
    ]);
  }
  expect(state).toHaveLength(1000);
  expect(JSON.stringify(state).length).toBeLessThan(2 ** 20);
  const ended = state.reduce((all, { release }) => withStatus(all, release, 11, 'deployed'), state);
  expect(ended.flatMap(({ revisions }) => revisions.map(({ revision }) => revision))).toEqual(
    Array(1000).fill(11),
  );
});
