import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scanCrds } from '../../../src/sources/rendered.ts';
import { decodeRelease, MAX_RELEASE_BYTES, UnreadableRelease } from '../../../src/plan/release.ts';
import {
  RELEASES_FORMAT,
  withRevisions,
  type Releases,
} from '../../../src/features/release-gate/revisions.ts';
import { testCrd } from '../../harness/fixtures.ts';
import { yaml } from '../../helm/charts.ts';
import { encodeRelease } from '../../helm/secrets.ts';

const noDeadline = () => new AbortController().signal;

test('any input gives a release or an error in fixed words', () => {
  const field = fc.jsonValue();
  const chart = fc.oneof(
    field,
    fc.record({
      metadata: field,
      files: fc.array(fc.oneof(field, fc.record({ name: fc.constant('crds/a.yaml'), data: field }))),
    }),
  );
  const record = fc.record({
    name: fc.oneof(fc.string(), field),
    version: field,
    manifest: fc.oneof(fc.string(), field),
    chart,
  });
  const encoded = fc
    .oneof(
      fc.string(),
      fc.json(),
      record.map((it) => JSON.stringify(it)),
    )
    .map(encodeRelease);
  const outcomeOf = (data: unknown) => {
    try {
      return typeof decodeRelease(data, 'default').manifest;
    } catch (error) {
      return error instanceof UnreadableRelease ? error.message : String(error);
    }
  };
  fc.assert(
    fc.property(
      fc.oneof(
        encoded,
        encoded.map((it) => it.slice(0, -12)),
        fc.anything(),
      ),
      (data) => {
        expect(outcomeOf(data)).toMatch(
          /^(string|the Secret has no data.release|the release (is not valid \w+|lacks a name.*))$/,
        );
      },
    ),
    { seed: 5, numRuns: 500 },
  );
});

test.for([
  ['size', Buffer.alloc(MAX_RELEASE_BYTES + 1, ' '), /larger than 32 MiB/],
  ['number of values', `[${'{},'.repeat(2_000_000)}{}]`, /more than 1000000 values/],
] as const)('a release is refused past the limit on its %s', ([, json, message]) => {
  expect(() => decodeRelease(encodeRelease(json), 'default')).toThrow(message);
});

test('CRDs are found however a chart writes them', async () => {
  const [json, listed, crlf, glued] = [testCrd(), testCrd(), testCrd(), testCrd()];
  const manifest = [
    `---\n${JSON.stringify(json)}\n`,
    `--- # a list\n${yaml({ apiVersion: 'v1', kind: 'List', items: [listed] })}`,
    `---\n${yaml(crlf)}`.replaceAll('\n', '\r\n'),
    `---${yaml(glued)}`,
  ].join('');
  const { crds, unreadable } = await scanCrds([manifest], noDeadline);
  expect([...crds.values()]).toEqual([json, listed, crlf, glued]);
  expect(unreadable).toEqual([]);
});

test('the state stays within a ConfigMap by forgetting the oldest releases', () => {
  const crds = Array.from({ length: 300 }, (_, index) => `${'long'.repeat(12)}${index}.example.com`);
  const revisions = [1, 2, 3, 4].map((revision) => ({
    revision,
    chart: { name: 'shop', version: '1.0.0' },
    crds,
    deletes: {},
    status: revision === 1 ? 'deployed' : 'failed',
  }));
  let state: Releases = [];
  for (let index = 0; index < 40; index++) state = withRevisions(state, `default/r${index}`, revisions);
  expect(JSON.stringify(state).length).toBeLessThan(2 ** 20);
  expect(RELEASES_FORMAT.isValid(JSON.parse(JSON.stringify(state)))).toBe(true);
  expect(state[0]!.release).not.toBe('default/r0');
  expect(state.at(-1)).toMatchObject({
    release: 'default/r39',
    revisions: [1, 3, 4].map((revision) => ({ revision })),
  });
});
