import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { afterAll, describe, expect, test } from 'vitest';
import { KUBECTL_YAML } from '../../src/sources/scalars.ts';
import { parseDocuments } from '../../src/sources/yaml.ts';
import { objectOf, runCli, tempDir, testCrd } from '../harness/index.ts';

const dir = tempDir();
afterAll(() => dir.remove());

function file(name: string, content: string | Buffer) {
  const path = join(dir.path, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

const crd = (fields, kind = 'Widget') => testCrd({ group: 'example.com', kind, spec: objectOf(fields) });
const wide = crd({ size: 'integer', größe: 'string' });
const gadget = crd({}, 'Gadget');
const OLD = file('old.yaml', dump(wide));
const NEW = file('new.yaml', dump(crd({ size: 'integer' })));

async function diff(args: string[], input?: string) {
  const { code, stdout } = await runCli(['diff', ...args, '-o', 'json'], { input });
  return [
    code,
    ...JSON.parse(stdout).findings.map(({ action, rule, crd, path }) => `${action} ${rule} ${crd} ${path}`),
  ];
}
const REMOVAL = [1, "deny field-removed widgets.example.com .spec['größe']"];

test('a safe change passes, and a loss does not', async () => {
  expect(await diff([NEW, OLD])).toEqual([0]);
  expect(await diff([OLD, NEW])).toEqual(REMOVAL);
  expect(await diff(['-', NEW], dump(wide))).toEqual(REMOVAL);
});

test('a folder is read whole, and a CRD that NEW lacks is deleted', async () => {
  file('folder/widget.yml', dump(wide));
  file('folder/more/gadget.json', JSON.stringify(gadget));
  file('folder/README.md', '# not: [yaml');
  expect(await diff([join(dir.path, 'folder'), OLD])).toEqual([
    1,
    'deny crd-deleted gadgets.example.com null',
  ]);
});

test('--policy and --fail-on set the exit status', async () => {
  const policy = ['--policy', file('policy.yaml', 'rules: { field-removed: warn }')];
  expect((await diff([OLD, NEW, ...policy]))[0]).toBe(0);
  expect((await diff([OLD, NEW, ...policy, '--fail-on', 'warn']))[0]).toBe(1);
});

describe('files as people save them give the same result', () => {
  const yaml = dump(wide);
  const { kind: _kind, apiVersion, ...bare } = wide;
  test.each<[string, string | Buffer]>([
    ['CRLF and a byte-order mark', `\ufeff${yaml.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\ufeff${yaml}`, 'utf16le')],
    ['JSON with tabs', JSON.stringify(wide, undefined, '\t')],
    ['a List', dump({ apiVersion: 'v1', kind: 'List', items: [wide] })],
    ['a typed list', dump({ apiVersion, kind: 'CustomResourceDefinitionList', items: [bare] })],
    [
      'helm template',
      `---\n# Source: a.yaml\n---\nkind: ConfigMap\ndata: { a: '{{ b }}' }\n---\n${yaml}---\n`,
    ],
    ['two equal copies', `${yaml}---\n${yaml}`],
    ['anchors', `text: &text { type: string }\n${yaml.replace('type: string', '<<: *text')}`],
    ['a bracket under its key', yaml.replace('metadata:\n', 'metadata:\n  finalizers: [\n    "a/b",\n  ]\n')],
    ['tags in another document', `a: !!binary YQ==\nb: !Ref { c: d }\n---\n${yaml}`],
    ['joined files with marks', `a: b\n---\n\ufeff${dump({ kind: wide.kind, ...wide })}`],
    ['a stream of JSON', `{"kind":"ConfigMap"}\n${JSON.stringify(wide, undefined, 2)}\n{}\n`],
    ['JSON values between blank lines', `\n{"kind":"ConfigMap"}\n\n${JSON.stringify(wide)}\n`],
    ['a stale status', dump({ ...wide, status: { storedVersions: ['v0'] } })],
    ['yes for true', yaml.replaceAll(': true', ': yes')],
  ])('%s', async (name, content) =>
    expect(await diff([file(`${name}.yaml`, content), NEW])).toEqual(REMOVAL),
  );
});

test('scalars are read as kubectl reads them', () => {
  const [values] = parseDocuments(
    '[on, No, y, 2024-01-02, =, 1:30, 0755, 0x1F, 1_000, 1e3, ~]',
    'test',
    KUBECTL_YAML,
  );
  expect(values).toEqual([true, false, true, '2024-01-02', '=', '1:30', 493, 31, 1000, 1000, null]);
});

describe('bad input gets exit status 2 and its cause', () => {
  const bomb = Array.from(
    { length: 40 },
    (_, level) => `l${level + 1}: &l${level + 1} [*l${level}, *l${level}]`,
  );
  test.each([
    ['broken', 'a: 1\nb: [\nc: }', /broken.yaml:3: not valid YAML/],
    ['template', `${dump(wide)}{{- if .Values.crds }}\n`, /template.yaml:\d+: an unrendered template/],
    ['empty', 'kind: ConfigMap', /empty.yaml: holds no CustomResourceDefinition/],
    ['twice', `${dump(wide)}---\n${dump(crd({}))}`, /widgets.example.com differs from its copy/],
    ['beta', dump({ ...wide, apiVersion: 'apiextensions.k8s.io/v1beta1' }), /beta.yaml:\d+: .*v1beta1/],
    ['shape', dump(crd({ size: { required: true } })), /size.required must be a list of strings/],
    ['scope', dump(wide).replace('Namespaced', 'namespaced'), /scope must be Namespaced or Cluster/],
    ['unstored', dump(wide).replace('storage: true', 'storage: false'), /exactly one version/],
    ['patch', dump({ ...wide, spec: { conversion: {} } }), /kustomize patch/],
    ['aliases', ['l0: &l0 [a]', ...bomb].join('\n'), /aliases expand/],
    ['long', `a: &a ${'x'.repeat(100_000)}\nb: [${'*a, '.repeat(1000)}]`, /aliases expand/],
    ['cycle', 'a: &a [*a]', /cycle.yaml/],
    ['deep-json', `{"items":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /deep-json.yaml.*nesting/],
    ['lists', `${'{"items":['.repeat(4900)}${']}'.repeat(4900)}`, /lists.yaml: (its nesting|holds no)/],
    ['deep', '['.repeat(100_000), /deep.yaml.*nesting/],
  ])('%s', async (name, content, message) => {
    const { code, stdout, stderr } = await runCli(['diff', OLD, file(`${name}.yaml`, content)]);
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test.each([
    [['diff', OLD, 'missing.yaml'], 'missing.yaml: cannot be read: no such file'],
    [['diff', '-', '-'], 'only one'],
    [['diff', OLD], 'missing required argument'],
    [['diff', OLD, NEW, '-o', 'xml'], 'Allowed choices'],
  ])('%j', async (args, message) => {
    expect(await runCli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});

test('JSON may nest as deep as the API server allows, and break its lines anywhere', async () => {
  const nested = (leaf: object) =>
    JSON.stringify(crd({ deep: { here: 1 } }))
      .replace('{"here":1}', '{"properties":{"a":'.repeat(4900) + JSON.stringify(leaf) + '}}'.repeat(4900))
      .replace('"kind":', '"kind"\n:');
  const before = file('deep-old.json', nested({ properties: { gone: { type: 'string' } } }));
  const { code, stdout } = await runCli(['diff', before, file('deep-new.json', nested({})), '-o', 'json']);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).findings).toMatchObject([
    { rule: 'field-removed', path: `.spec.deep${'.a'.repeat(4900)}.gone` },
  ]);
});

test('names stay text in a terminal and in Markdown', async () => {
  const hostile = file('hostile.yaml', dump(crd({ size: 'integer', '\u001b[2J`|[a](b)\n# @all': 'string' })));
  const { stdout: text } = await runCli(['diff', hostile, NEW]);
  expect(text).toContain(String.raw`\u001b[2J`);
  expect(text).not.toContain('\u001b');
  const { stdout: markdown } = await runCli(['diff', hostile, NEW, '-o', 'markdown']);
  expect(markdown).toContain("| `` .spec['\\u001b[2J`\\|[a](b)\\u000a# @all'] `` |");
});
