import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { crdsIn } from '../../src/sources/crds.ts';
import { positionOf } from '../../src/sources/positions.ts';
import { objectOf, testCrd } from '../harness/index.ts';

const crd = testCrd({
  group: 'example.com',
  kind: 'Widget',
  spec: objectOf({
    "it's.odd": 'string',
    ports: { type: 'array', items: objectOf({ port: 'integer' }) },
    labels: { type: 'object', additionalProperties: objectOf({ value: 'string' }) },
  }),
});
const neighbour = { ...testCrd({ group: 'example.com', kind: 'Gadget' }), note: crd.metadata.name };
const yaml = `# widgets.example.com\n---\n${dump(neighbour)}---\n${dump(crd)}`;

describe.each([
  ['YAML', yaml],
  ['CRLF', yaml.replaceAll('\n', '\r\n')],
  ['a List', dump({ kind: 'List', items: [neighbour, crd] }, { noRefs: true })],
  ['JSON', JSON.stringify({ kind: 'List', items: [neighbour, crd] }, undefined, '\t')],
  ['a stream of JSON', [neighbour, crd].map((it) => JSON.stringify(it, undefined, 2)).join('\n')],
])('in %s', (_, text) => {
  const read = crdsIn([{ name: 'crds.yaml', text }]).get(crd.metadata.name)!;
  const lines = text.replaceAll('"', '').split('\n');
  test.each([
    [{}, 'name: widgets.example.com'],
    [{ version: 'v1' }, 'name: v1'],
    [{ version: 'v0', path: '.spec' }, 'versions:'],
    [{ version: 'v1', path: '.' }, 'openAPIV3Schema:'],
    [{ version: 'v1', path: ".spec['it\\'s.odd']" }, "it's.odd:"],
    [{ version: 'v1', path: '.spec.ports[*].port' }, ' port:'],
    [{ version: 'v1', path: '.spec.labels.*.value' }, 'value:'],
    [{ version: 'v1', path: '.spec.labels.gone.value' }, 'labels:'],
  ])('%j is at %s', (place, expected) => {
    const line = lines.findLastIndex((it) => it.replaceAll('\t', ' ').includes(expected)) + 1;
    expect(positionOf(read, place)).toEqual({ file: 'crds.yaml', line });
  });
});

test('a CRD that was not read from a file has no position', () => expect(positionOf(crd)).toBeUndefined());
